"""The pack that lets a new chat continue a project, with each claim checked against the repository."""
