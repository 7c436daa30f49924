"""Keeps secrets and private spans out of the store."""

from ingest.masking.redaction import redact, strip_controls

__all__ = ["redact", "strip_controls"]
