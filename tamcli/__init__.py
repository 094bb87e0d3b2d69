"""tam: forecasts from a spec."""
