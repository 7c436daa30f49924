"""Erases things, with every derived copy."""
