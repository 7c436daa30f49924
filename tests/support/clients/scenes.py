"""What the tests of the real clients say and expect."""

import json

REQUEST = "Parcels of exactly two kilos are charged too much. Fix it and commit."
PREFERENCE = "Write weights in grams, never in ounces."
HANDOFF = "# Handoff: shop"
ABOUT_COURIER = "We dropped the courier webhook because its signature check rejects retried deliveries."
ABOUT_FILE = "No, don't use floats in postage.py, always keep prices as whole cents."
QUESTION = "Why did we drop the courier webhook?"
MISUSE, REMEDY = "git log --one-line", "git log --oneline"


def drop_handoff(path):
    """It would tell all of so short a history, and nothing is told twice."""
    settings = json.loads(path.read_bytes())
    del settings["hooks"]["SessionStart"]
    path.write_text(json.dumps(settings), encoding="utf-8")
