"""Fills a store, and reads all of it."""

from memory_core.store import archive


def fill(user):
    user.claude().ask("Fix the cart 购物车\ttab \\N").edit("cart.py").say("Fixed.").save()
    user.cli("nightly")
    user.cli("memory", "add", "Use tabs")
    user.cli("memory", "edit", 1, "Use spaces")


def tables(user):
    with user.core.db.begin() as tx:
        names = set(archive.tables(tx)) - {"facts", "folders"}
    return {name: user.sql(f"SELECT t::text FROM {name} t ORDER BY 1") for name in names}
