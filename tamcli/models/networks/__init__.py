"""Neural networks as ordinary models. Their settings need no torch; it is imported when one is fitted or run."""
