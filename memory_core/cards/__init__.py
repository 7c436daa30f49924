"""T2: one card for each day and each session, made by rule."""
