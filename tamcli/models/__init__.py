"""Models: fitted on history, they map rows (series, origin, step) to forecasts."""
