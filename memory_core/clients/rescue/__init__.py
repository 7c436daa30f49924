"""Brings back Codex threads that a provider switch or a move has hidden. The only code that writes to a client's data."""
