"""The stretches of history that `ets` works on, as (n, L) arrays with NaN for what is missing, and their trends."""

import numpy as np

from tamcli.data.arrays import Array, pick
from tamcli.data.panel import Panel


def read_windows(panel: Panel, series: Array, end: Array, length: int) -> tuple[Array, Array]:
    """The targets up to each `end`, and their times. No window reaches back further than the oldest series needs."""
    first, last = panel.first[series, None], panel.last[series, None]
    length = int(np.clip((end[:, None] - first).max() + 1, 1, length))
    time = end[:, None] + np.arange(1 - length, 1)
    inside = (time >= first) & (time <= last)
    values = pick(panel.target, panel.position(series[:, None], time).ravel(), inside.ravel())
    return values.reshape(time.shape), time


def slope(values: Array, exposure: Array) -> Array:
    """(n,) b in the least-squares fit of values = exposure·(a + b·place). Both are 0 where a value is missing."""
    weight, place = exposure**2, np.arange(values.shape[1])
    centred = place - ratio((weight * place).sum(1), weight.sum(1))[:, None]
    spread = (weight * centred**2).sum(1)
    return ratio((centred * exposure * values).sum(1), np.where(spread > 1e-9, spread, 0))


def moving_average(values: Array, size: int) -> Array:
    """Centred means of `size` values. Near a series' ends, the nearest one goes on along the window's slope."""
    known, place = ~np.isnan(values), np.arange(values.shape[1])
    filled = np.where(known, values, 0)
    line = slope(filled, known * 1.0)[:, None] * place
    totals, counts = running_totals(filled - line * known), running_totals(known)
    means = ratio(totals[:, size:] - totals[:, :-size], counts[:, size:] - counts[:, :-size])
    first, stop = known.argmax(1)[:, None], len(place) - known[:, ::-1].argmax(1)[:, None]
    # An even size has no middle, so two means are averaged.
    halves = {size // 2, (size - 1) // 2}
    starts = (np.minimum(np.maximum(place - half, first), np.maximum(stop - size, 0)) for half in halves)
    return sum(np.take_along_axis(means, start, axis=1) for start in starts) / len(halves) + line


def running_totals(values: Array) -> Array:
    """(n, L + 1), from 0."""
    totals = np.zeros((len(values), values.shape[1] + 1))
    np.cumsum(values, axis=1, out=totals[:, 1:])
    return totals


def ratio(above: Array, below: Array) -> Array:
    """0 where `below` is not positive."""
    return above / np.where(below > 0, below, np.inf)
