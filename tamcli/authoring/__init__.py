"""`init` and `search`. Both only write specs."""
