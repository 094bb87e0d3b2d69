"""The formula language: its parser, its variables and the leakage rule."""
