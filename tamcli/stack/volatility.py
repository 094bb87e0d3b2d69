"""How large each series' errors have been lately."""

import numpy as np

from tamcli.data.arrays import Array, Arrays, run_starts
from tamcli.data.panel import NEVER

ROOT_TO_MEAN = 1.2
"""Sizes are averaged as square roots, which one outlier moves little. This makes that about the mean absolute error."""
LARGEST_EXCESS = 4.0


def start_volatility(count: int) -> Arrays:
    """Quick and slow decayed sums, as of each series' newest error: of 1, the errors' roots and the expected roots."""
    return {"sums": np.zeros((count, 2, 3)), "newest": np.full(count, NEVER), "seen": np.zeros(count)}


def add_errors(state: Arrays, series: Array, time: Array, size: Array, expected: Array, half_lives: Array) -> None:
    """The rows are sorted by series. Weights go by time alone, so the order in which errors arrive does not matter."""
    starts, newest = run_starts(series), state["newest"]
    own = series[starts]
    before = newest[own]
    newest[own] = now = np.maximum(before, np.maximum.reduceat(time, starts))
    fade, weight = (
        np.exp2(np.maximum(ago[:, None, None] / half_lives[:, None], -1000))
        for ago in (before - now, time - newest[series])
    )
    values = np.ones((len(size), 1, 3))
    values[:, 0, 1], values[:, 0, 2] = np.sqrt(ROOT_TO_MEAN * size), np.sqrt(expected)
    state["sums"][own] = state["sums"][own] * fade + np.add.reduceat(values * weight, starts)
    np.add.at(state["seen"], series, 1.0)


def volatility(state: Arrays, series: Array, guess: Array, enough: float) -> Array:
    """The usual size of an error. `guess` makes up for whatever a series lacks of `enough` errors."""
    sums, lacking = state["sums"].take(series, 0), np.maximum(enough - state["seen"][series], 0)[:, None]
    roots = (sums[..., 1] + lacking * np.sqrt(guess)[:, None]) / (sums[..., 0] + lacking)
    return ((roots[:, 0] + roots[:, 1]) / 2) ** 2


def excess(state: Arrays, series: Array, usual: float, prior: float) -> Array:
    """By what share the errors' roots have exceeded `usual` times the expected ones, drawn to 0 by `prior` errors."""
    sums = state["sums"].take(series, 0)
    ratio = np.divide(sums[..., 1], usual * sums[..., 2], out=np.ones(sums.shape[:2]), where=sums[..., 2] > 0)
    shrunk = np.minimum(ratio - 1, LARGEST_EXCESS) * sums[..., 0] / (sums[..., 0] + prior)
    return (shrunk[:, 0] + shrunk[:, 1]) / 2
