"""How large each series' errors have been lately."""

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.data.panel import NEVER


def start_volatility(count: int) -> Arrays:
    """Two decayed means of absolute errors, a quick and a slow one, kept as of each series' newest error."""
    return {
        "total": np.zeros((count, 2)),
        "weight": np.zeros((count, 2)),
        "newest": np.full(count, NEVER),
        "seen": np.zeros(count),
    }


def add_errors(state: Arrays, series: Array, time: Array, size: Array, half_lives: Array) -> None:
    """Weights go by time alone, so the order in which errors arrive does not matter."""
    before = state["newest"][series]
    np.maximum.at(state["newest"], series, time)
    now = state["newest"][series]
    for column, half_life in enumerate(half_lives):
        fade, weight = (np.exp2(np.maximum((then - now) / half_life, -1000)) for then in (before, time))
        for name, added in (("total", weight * size), ("weight", weight)):
            values = state[name][:, column]
            values[series] *= fade
            np.add.at(values, series, added)
    np.add.at(state["seen"], series, 1.0)


def volatility(state: Arrays, series: Array, guess: Array, enough: float) -> Array:
    """The two means, averaged. `guess` makes up for whatever a series lacks of `enough` errors."""
    lacking = np.maximum(enough - state["seen"][series], 0)
    guessed = lacking * guess
    quick, slow = ((state["total"][series, i] + guessed) / (state["weight"][series, i] + lacking) for i in (0, 1))
    return (quick + slow) / 2
