"""Finds what was said and done."""
