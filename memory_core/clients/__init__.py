"""Connects the user's agents to Memory Core, and disconnects them."""

from memory_core.clients.health import checks

__all__ = ["checks"]
