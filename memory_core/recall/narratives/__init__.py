"""Optional prose about a day or a session, written by a language model."""
