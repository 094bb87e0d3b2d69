"""Weighing a layer's candidate corrections, and making none, by how each has lately done out of sample.

This is what keeps a layer from harming a good base, and lets it act at once after a break.
"""

import numpy as np

from tamcli.data.arrays import Array

MEMORY = 0.96
"""Each new error fades a stream's older ones by this."""
FREEDOM = 2.0
EAGERNESS = 0.5
"""Errors are correlated, so each counts as this much of an independent one."""
OUTLIER = 20.0
WARMUP_ERRORS = 100
"""The warm-up counts as at most this many errors."""
LARGEST_HANDICAP = 6.0
LEAST_GAIN = 0.01
"""A correction that gains less than this on each error, about 3% of the squared error, is not worth its noise."""
BURDEN_OF_PROOF = 4.0
"""The least handicap of a correction in streams that have seen next to nothing."""


def surprise(truth: Array, corrections: Array) -> Array:
    """(n, 1 + F) the loss of no correction and of each of (n, F), in units of the usual error.

    It is the log loss of Student's t: a squared error that one outlier cannot swamp.
    """
    errors = np.empty((len(truth), 1 + corrections.shape[1]))
    errors[:, 0] = truth
    np.subtract(truth[:, None], corrections, out=errors[:, 1:])
    return np.log(np.hypot(1, errors / FREEDOM**0.5)) * (EAGERNESS * (FREEDOM + 1))


def record(losses: Array, own: Array, truth: Array, corrections: Array) -> None:
    losses[own] = MEMORY * losses[own] + surprise(truth, corrections)


def believable(error: Array, regressors: Array, corrections: Array) -> Array:
    """The errors, capped so that a typo cannot spoil a slow learner for years. After a real break the cap grows."""
    cap = OUTLIER * np.sqrt(np.vecdot(regressors, regressors)) + 3 * np.abs(corrections).sum(1)
    return np.minimum(np.maximum(error, -cap), cap)


def shares(losses: Array) -> Array:
    """(n, F) each candidate's weight; what they lack of 1 goes to no correction."""
    odds = np.exp(np.minimum(losses[:, :1] - losses[:, 1:], 500))
    return odds / (1 + odds @ np.ones(odds.shape[1]))[:, None]


def handicaps(losses: Array, group: Array, groups: int, series: int) -> Array:
    """(groups, 1 + F) the losses that every series starts with, from the (n, 1 + F) of the warm-up.

    The warm-up flatters corrections, since its base is older than the one that they will serve. So short series,
    however many, can only vote against them: each stream must then show on its own errors that one helps.
    """
    counts = np.bincount(group, minlength=groups)[:, None]
    totals = np.column_stack([np.bincount(group, column, groups) for column in losses.T])
    mean = (totals + WARMUP_ERRORS * losses.sum(0) / max(1, len(losses))) / (counts + WARMUP_ERRORS)
    each = len(losses) / (groups * series)
    best = mean[:, 1:].min(1, keepdims=True)
    harm = min(WARMUP_ERRORS * np.sqrt(series), len(losses) / groups) * (best + LEAST_GAIN - mean[:, :1])
    least = max(BURDEN_OF_PROOF * (1 - 2 * each / WARMUP_ERRORS), -LARGEST_HANDICAP)
    behind = np.minimum(min(each, WARMUP_ERRORS) * (mean[:, 1:] - best), LARGEST_HANDICAP)
    return np.column_stack([np.zeros(groups), np.clip(harm, least, LARGEST_HANDICAP) + behind])
