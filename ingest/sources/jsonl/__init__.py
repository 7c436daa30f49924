"""Reads transcripts that are JSON Lines files."""
