"""Mistakes and what worked instead, read from the stored calls each time, so that a forgotten call leaves no copy."""
