"""Threads: the pieces of work in a history, made by rule. `build` makes them, and `model` says what one holds."""
