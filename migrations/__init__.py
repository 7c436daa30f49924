"""Alembic revisions. A released revision is frozen."""
