"""Postgres: the embedded server, connections, migrations and backups."""
