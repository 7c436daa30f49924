"""The one long-lived process of a user, and the small programs that reach it."""
