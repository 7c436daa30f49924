"""Drives the real Claude Code and Codex against scripted model APIs, in a scratch home."""
