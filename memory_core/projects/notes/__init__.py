"""A project's notes and checkpoints."""
