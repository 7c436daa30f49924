"""T3: what the user confirmed, with when it was learned and what replaced it."""
