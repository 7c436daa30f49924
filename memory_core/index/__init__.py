"""The word and vector indexes."""
