"""T1: sessions, turns and activity, as read from transcripts."""
