"""Reads a handoff."""

from datetime import UTC, datetime


def now():
    return datetime.now(UTC)


def labelled(user, *arguments):
    """Each section's first item."""
    items = user.json(*(arguments or ["resume"]))["items"]
    return {item["section"]: f"{item['label']}: {item['reason']}" for item in reversed(items)}
