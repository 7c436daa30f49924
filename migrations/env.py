"""Runs revisions on the connection that the caller holds, inside its transaction and lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
