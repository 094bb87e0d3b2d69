"""Exponential smoothing: a weighted mix of forms, estimated afresh from the window that ends at each origin."""
