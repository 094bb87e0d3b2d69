"""Quantiles of standardised errors, from samples of any size."""

import numpy as np

from tamcli.data.arrays import Array, stable_order

LOGITS = np.linspace(-8, 8, 161)
LEVELS = 1 / (1 + np.exp(-LOGITS))
"""The levels at which a distribution is tabulated."""


def logistic(level: Array) -> Array:
    """The quantiles that errors are taken to have before any is seen, for a mean absolute value of 1."""
    return np.log(level / (1 - level)) / (2 * np.log(2))


def notable(values: Array, size: float) -> Array:
    """Values well above `size` as they are, and those well below it as nearly 0."""
    squares = values * values
    return values * squares / (squares + size**2)


def sample_quantiles(ascending: Array, count: Array, level: Array) -> Array:
    """Quantiles at (..., L) levels of the first (..., 1) `count` values along the last axis; 0 if there are none.

    A new value falls below the k-th of n with probability k / (n + 1), which is the finite-sample correction. A level
    beyond the extremes follows an exponential tail of unit scale, the errors' mean absolute value.
    """
    size = np.maximum(count, 1)
    rank = level * (size + 1)
    inside = np.clip(rank, 1, size)
    below = inside.astype(np.int64)
    before = np.arange(-1, ascending.size - 1, ascending.shape[-1]).reshape(*ascending.shape[:-1], 1)
    low, high = ascending.take(before + below), ascending.take(before + np.minimum(below + 1, size))
    tail = np.log(np.minimum(rank, 1) / np.minimum(size + 1 - rank, 1))
    return np.where(count > 0, low + (high - low) * (inside - below) + tail, 0)


def tabulated_quantiles(table: Array, row: Array, level: Array) -> Array:
    """(n, Q) from rows of a (rows, 1 or Q, LEVELS) table."""
    place = np.interp(np.log(level / (1 - level)), LOGITS, np.arange(len(LOGITS)))
    below = np.minimum(place.astype(np.int64), len(LOGITS) - 2)
    flat = (row[:, None] * table.shape[1] + np.arange(table.shape[1])) * len(LOGITS) + below
    low, high = table.take(flat), table.take(flat + 1)
    return low + (high - low) * (place - below)


def tabulate(scores: Array, row: Array, anchors: Array, trust: float, borrowed: Array) -> Array:
    """(rows, K, LEVELS) the (n, K) scores' distribution in each row, with its `borrowed` scores' worth of all rows'.

    That in turn has `trust` scores' worth of logistic errors, measured from the (K,) anchors.
    """

    def blend(sample: Array, prior: Array, weight: float) -> Array:
        if not len(sample):
            return prior
        levels = np.broadcast_to(LEVELS, prior.shape)
        own = sample_quantiles(np.sort(sample.T.copy()), np.array([[len(sample)]]), levels)
        return (len(sample) * own + weight * prior) / (len(sample) + weight)

    overall = blend(scores, logistic(LEVELS) - anchors[:, None], trust)
    by_row = np.split(scores[stable_order(row)], np.cumsum(np.bincount(row, minlength=len(borrowed)))[:-1])
    return np.array([blend(sample, overall, weight) for sample, weight in zip(by_row, borrowed, strict=True)])
