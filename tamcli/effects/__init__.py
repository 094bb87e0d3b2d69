"""One file for each effect: its arguments, basis and penalty."""
