"""Quantiles of standardised errors, from samples of any size."""

import numpy as np

from tamcli.data.arrays import Array, stable_order

LOGITS = np.linspace(-8, 8, 161)
LEVELS = 1 / (1 + np.exp(-LOGITS))
"""The levels at which a distribution is tabulated."""
PRIOR = LOGITS / (2 * np.log(2))
"""What errors are taken to be before any is seen: logistic, with a mean absolute value of 1."""


def sample_quantiles(ascending: Array, count: Array, level: Array) -> Array:
    """Quantiles at (..., L) levels of the first (..., 1) `count` values along the last axis; 0 if there are none.

    A new value falls below the k-th of n with probability k / (n + 1), which is the finite-sample correction. A level
    beyond the extremes follows an exponential tail of unit scale, the errors' mean absolute value.
    """
    size = np.maximum(count, 1)
    rank = level * (size + 1)
    inside = np.clip(rank, 1, size)
    below = inside.astype(np.int64)
    low, high = (np.take_along_axis(ascending, np.minimum(k, size) - 1, -1) for k in (below, below + 1))
    tail = np.log(np.minimum(rank, 1)) - np.log(np.minimum(size + 1 - rank, 1))
    return np.where(count > 0, low + (high - low) * (inside - below) + tail, 0)


def tabulated_quantiles(table: Array, row: Array, level: Array) -> Array:
    """(n, Q) from rows of a (rows, 1 or Q, LEVELS) table."""
    place = np.interp(np.log(level / (1 - level)), LOGITS, np.arange(len(LOGITS)))
    below = np.minimum(place.astype(np.int64), len(LOGITS) - 2)
    cell = (row[:, None], np.arange(table.shape[1]))
    low, high = table[(*cell, below)], table[(*cell, below + 1)]
    return low + (high - low) * (place - below)


def tabulate(scores: Array, row: Array, rows: int, borrowed: float) -> Array:
    """(rows, K, LEVELS) the (n, K) scores' distribution in each row, with `borrowed` scores' worth of all rows'."""

    def blend(sample: Array, prior: Array, weight: float) -> Array:
        if not len(sample):
            return prior
        levels = np.broadcast_to(LEVELS, prior.shape)
        own = sample_quantiles(np.sort(sample.T), np.array([[len(sample)]]), levels)
        return (len(sample) * own + weight * prior) / (len(sample) + weight)

    overall = blend(scores, np.tile(PRIOR, (scores.shape[1], 1)), 2)
    by_row = np.split(scores[stable_order(row)], np.cumsum(np.bincount(row, minlength=rows))[:-1])
    return np.array([blend(sample, overall, borrowed) for sample in by_row])
