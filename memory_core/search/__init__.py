"""The word and vector indexes, and ranking on top of them."""
