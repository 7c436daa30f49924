"""Failures that the user or an agent can act on. Every door shows their message, without a traceback."""


class MemcoreError(Exception):
    """Says what happened and what to do about it.

    `for_callers` is a remedy that names tools, commands or parameters. A page has controls instead, and shows `plain`.
    """

    def __init__(self, plain: str, *, for_callers: str = "") -> None:
        super().__init__(f"{plain} {for_callers}" if for_callers else plain)
        self.plain = plain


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
