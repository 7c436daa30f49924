"""What an agent is told without asking: at a prompt, a failure, a file, or the start of a subagent."""
