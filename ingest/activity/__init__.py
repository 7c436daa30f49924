"""What a tool call did: commands, test runs, commits and changed files."""
