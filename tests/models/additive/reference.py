"""A slow, dense additive model that shares no code with the product, and a way to ask the product the same."""

import numpy as np
import polars as pl
from scipy.interpolate import BSpline

import tamcli

AHEAD = 12


def make_spec(formula, inputs=("x",), series=(), horizon=AHEAD, schema=None, quantiles=(), **settings):
    kinds = inputs if isinstance(inputs, dict) else dict.fromkeys(inputs, "known-future")
    schema = {"time": "t", "target": "y", "series": list(series), "inputs": kinds, "bounds": [None, None]} | (
        schema or {}
    )
    model = {"formula": formula, **settings}
    return {
        "schema": schema,
        "horizon": horizon,
        "quantiles": list(quantiles),
        "calibrate": False,
        "models": {"m": model},
    }


def past_and_future(frame, ahead=AHEAD):
    end = frame["t"].max() - ahead
    return frame.filter(pl.col("t") <= end), frame.filter(pl.col("t") > end)


def hidden(frame, ahead=AHEAD):
    return frame.with_columns(y=pl.when(pl.col("t") <= frame["t"].max() - ahead).then("y"))


def forecast(spec, frame, **options):
    """Of the frame's last rows, from a fit on the others."""
    data = hidden(frame, spec["horizon"])
    return tamcli.predict(tamcli.fit(spec, data, **options), data, **options)


def scaled(x, seen):
    low, high = np.min(seen), np.max(seen)
    return 2 * (np.asarray(x) - low) / (high - low) - 1 if high > low else np.zeros(len(x))


def line(x, seen):
    return np.pi * scaled(x, seen)[:, None], np.eye(1)


def spline(x, seen, k=10):
    """With extrapolate='constant'."""
    knots = -1 + 2 / k * np.arange(-3, k + 4)
    delta = np.diff(np.eye(k + 3), 2, axis=0)
    return BSpline.design_matrix(scaled(x, seen).clip(-1, 1 - 1e-15), knots, 3).toarray(), delta.T @ delta


def levels(x, values):
    return (np.asarray(x)[:, None] == np.asarray(values)).astype(float), np.eye(len(values))


def design(blocks):
    return np.hstack([np.ones((len(blocks[0][0]), 1)), *(basis for basis, _ in blocks)])


def penalty(blocks, aps):
    from scipy.linalg import block_diag

    return block_diag([[0.0]], *(10.0**ap * rough for (_, rough), ap in zip(blocks, aps, strict=True)))


def coefficients(phi, y, rough, weights=None, rows=None):
    """By least squares on [ΛΦ; √(T·P)], which never forms the normal equations."""
    root = np.sqrt(np.ones(len(y)) if weights is None else np.asarray(weights))
    values, vectors = np.linalg.eigh(rough)
    values[values < 1e-13 * values.max()] = 0
    stacked = np.vstack([root[:, None] * phi, np.sqrt((rows or len(y)) * values)[:, None] * vectors.T])
    return np.linalg.lstsq(stacked, np.append(root * np.asarray(y), np.zeros(len(rough))), rcond=1e-13)[0]


def curve_frame(n=400, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    x, u, g = rng.uniform(-2, 3, n), rng.normal(size=n), rng.integers(0, 3, n)
    y = 10 + np.sin(2 * x) + 0.5 * u + 0.4 * g + noise * rng.normal(size=n)
    return pl.DataFrame({"t": np.arange(n), "x": x, "u": u, "g": g, "w": rng.uniform(0.1, 4, n), "y": y})
