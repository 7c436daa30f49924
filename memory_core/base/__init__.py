"""Settings, paths, the calendar and errors. Its modules that sessions import use the standard library only."""
