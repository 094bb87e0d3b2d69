"""Layers: online learners that correct, mix and calibrate forecasts."""
