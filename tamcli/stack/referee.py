"""Weighing a layer's candidate corrections, and making none, by how each has lately done out of sample.

This is what keeps a layer from harming a good base, and lets it act at once after a break.
"""

import numpy as np

from tamcli.data.arrays import Array

MEMORY = 0.96
"""Each new error fades a stream's older ones by this."""
FREEDOM = 4.0
EAGERNESS = 0.5
"""Errors are correlated, so each counts as this much of an independent one."""
WARMUP_ERRORS = 100
"""The warm-up counts as at most this many errors."""
LARGEST_HANDICAP = 5.0


def surprise(truth: Array, corrections: Array) -> Array:
    """(n, 1 + F) the loss of no correction and of each of (n, F), in units of the usual error.

    It is the log loss of Student's t: a squared error that one outlier cannot swamp.
    """
    errors = np.empty((len(truth), 1 + corrections.shape[1]))
    errors[:, 0] = truth
    np.subtract(truth[:, None], corrections, out=errors[:, 1:])
    return np.log1p(errors * errors / FREEDOM) * (EAGERNESS * (FREEDOM + 1) / 2)


def record(losses: Array, stream: Array, truth: Array, corrections: Array) -> None:
    losses[stream] = MEMORY * losses.take(stream, 0) + surprise(truth, corrections)


def shares(losses: Array) -> Array:
    """(n, F) each candidate's weight; what they lack of 1 goes to no correction."""
    odds = np.exp(np.minimum(losses[:, :1] - losses[:, 1:], 500))
    return odds / (1 + odds @ np.ones(odds.shape[1]))[:, None]


def handicaps(losses: Array, group: Array, groups: int) -> Array:
    """(groups, 1 + F) the losses that every series starts with, from the (n, 1 + F) of the warm-up."""
    counts = np.bincount(group, minlength=groups)[:, None]
    totals = np.column_stack([np.bincount(group, column, groups) for column in losses.T])
    mean = (totals + WARMUP_ERRORS * losses.sum(0) / max(1, len(losses))) / (counts + WARMUP_ERRORS)
    worth = min(WARMUP_ERRORS, len(losses) / groups)
    return np.minimum(worth * (mean - mean.min(1, keepdims=True)), LARGEST_HANDICAP)
