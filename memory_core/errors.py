"""Failures that the user or an agent can act on. Every door shows their message, without a traceback."""


class MemcoreError(Exception):
    """Says what happened and what to do about it."""


class NotFound(MemcoreError):
    """An id, name or day that the store does not hold."""


class DatabaseUnavailable(MemcoreError):
    """Postgres could not be started or reached."""
