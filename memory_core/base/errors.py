"""Failures that the user or an agent can act on. Every door shows their message, without a traceback."""


class MemcoreError(Exception):
    """Says what happened and what to do about it."""


class NotFound(MemcoreError):
    """An id, name or day that the store does not hold."""


class DatabaseUnavailable(MemcoreError):
    """Postgres could not be started or reached."""


class DiskFull(DatabaseUnavailable):
    def __init__(self) -> None:
        super().__init__("The database's disk is full. Free some space and try again; nothing was lost.")


class TimedOut(DatabaseUnavailable):
    """The store is there, but did not do the work in time."""


class Busy(TimedOut):
    def __init__(self) -> None:
        super().__init__(
            "Another memcore process is writing to the store: an ingest, import, restore or nightly job, "
            "perhaps suspended with Ctrl-Z. Let it finish or end it, then try again. Nothing was changed."
        )
