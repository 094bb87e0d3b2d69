"""Metrics and gates. This package reads only frames."""
