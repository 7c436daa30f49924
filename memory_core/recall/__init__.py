"""What is given back: searches, handoffs, reviews and citations."""
