"""Invented history, for trying the product without any of your own."""
