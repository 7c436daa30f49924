"""Quality evals, run through the product's own tools on throwaway databases. See `python -m eval --help`."""
