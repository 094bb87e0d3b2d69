"""Backtests of layers over given forecasts, as arrays."""

import numpy as np
import polars as pl

import tamcli

WARMUP = 60
START = 200


def frame_of(y, **inputs):
    """Each array is (T,), or (series, T)."""
    y = np.atleast_2d(y)
    series, time = np.indices(y.shape)
    columns = {name: np.broadcast_to(values, y.shape).ravel() for name, values in {"y": y, **inputs}.items()}
    return pl.DataFrame({"id": series.ravel(), "t": time.ravel(), **columns}).fill_nan(None)


def spec_of(frame, stack, experts=("base",), **more):
    inputs = {name: "known-future" for name in frame.columns if name not in ("id", "t", "y")}
    return {
        "schema": {"time": "t", "target": "y", "series": ["id"], "inputs": inputs, "bounds": [None, None]},
        "horizon": 1,
        "models": {name: {"kind": "external", "column": name} for name in experts},
        "stack": stack,
        "calibrate": False,
        "warmup": WARMUP,
    } | more


def rows_of(frame, stack, experts=("base",), start=START, stride=None, **more):
    """Each entry's rows, by name."""
    result = tamcli.backtest(spec_of(frame, stack, experts, **more), frame, start=start, stride=stride)
    return {name: rows for (name,), rows in result.models.partition_by("model", as_dict=True).items()}


def rmse(rows):
    return ((rows["actual"] - rows["forecast"]) ** 2).mean() ** 0.5


def coverage(rows):
    return rows["actual"].is_between(rows["q0.1"], rows["q0.9"]).mean()


def pinball(rows):
    errors = {level: (rows["actual"] - rows[f"q{level}"]).to_numpy() for level in (0.1, 0.5, 0.9)}
    return np.nanmean([np.maximum(level * error, (level - 1) * error) for level, error in errors.items()])
