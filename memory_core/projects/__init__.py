"""Repositories, and what is known about each."""
