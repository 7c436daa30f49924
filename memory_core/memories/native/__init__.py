"""Instruction files, and the clients' own memories."""
