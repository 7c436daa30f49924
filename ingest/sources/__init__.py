"""A folder for each client."""
