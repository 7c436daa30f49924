"""Short invented chats."""

from datetime import timedelta

from tests.support.harness import MONDAY


def tell(user, *texts, **options):
    """Each text in a session of its own."""
    start = options.pop("at", MONDAY)
    for number, text in enumerate(texts):
        user.claude(at=start + timedelta(minutes=number), **options).ask(text).save()


def said(user, role=None):
    user.cli("ingest")
    return [
        text
        for text, who in user.sql("SELECT text, role FROM turns WHERE NOT undone ORDER BY id")
        if role in (who, None)
    ]
