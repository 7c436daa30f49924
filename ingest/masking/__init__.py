"""Keeps secrets and private spans out of the store."""

from ingest.masking.redaction import redact, strip_controls

VERSION = 2
"""Raise it when masking hides more: all stored text is then masked again."""

__all__ = ["VERSION", "redact", "strip_controls"]
