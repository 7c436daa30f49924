"""Transcript files in, typed records out. No database."""
