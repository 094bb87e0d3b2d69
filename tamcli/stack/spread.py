"""How the size of an error depends on its row: on the step, the point of the season and the forecast's level."""

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.formula.calendar import Calendar
from tamcli.stack.walk import Walk, of_series

PHASES = 24
POWERS = np.linspace(0, 1, 5)
"""Errors may grow as the level to one of these powers: 0.5 suits counts, and 1 a multiplicative series."""
LEVEL_FLOOR = 0.05
"""Of the series' usual level: a forecast of 0 can still be wrong."""


def learn_spread(walk: Walk, point: Array, size: Array) -> Arrays:
    """From the warm-up's absolute errors, NaN where unknown. Each factor is fitted in turn to what the others leave."""
    steps = walk.job.steps
    counts = np.maximum(np.bincount(walk.ids, minlength=walk.known_series), 1)
    level = np.bincount(walk.ids, np.abs(point), walk.known_series) / counts
    known = np.flatnonzero(~np.isnan(size))
    known = known[np.bincount(walk.ids[known], size[known], walk.known_series)[walk.ids[known]] > 0]
    series, step, phase = walk.ids[known], walk.rows.step[known] - steps[0], _phase(walk)[known]
    size, height = size[known], _height(level, series, point[known])
    counts = np.maximum(np.bincount(series, minlength=walk.known_series), 1)

    def usual(values: Array) -> Array:
        return (np.bincount(series, values, len(counts)) / counts)[series]

    def factors(values: Array, cell: Array, prior: Array, weight: float) -> Array:
        relative = np.bincount(cell, np.sqrt(values) / usual(np.sqrt(values)), len(prior))
        return ((relative + weight * np.sqrt(prior)) / (np.bincount(cell, minlength=len(prior)) + weight)) ** 2

    # A random walk's growth stands in for steps that have few errors.
    by_step = factors(size, step, np.sqrt(steps) / np.sqrt(steps).mean(), 4)
    size = size / by_step[step]
    # The Laplace likelihood with each series' own scale, and a small price on a power that few errors ask for.
    misfit = [np.log(usual(size / height**power) * height**power).sum() + 4 * power for power in POWERS]
    power = POWERS[np.argmin(misfit)]
    by_phase = factors(size / height**power, phase, np.ones(PHASES), 30 * np.sqrt(len(steps)))
    return {"by_step": by_step, "by_phase": by_phase, "power": np.array(power), "usual_level": level}


def spread(learnt: Arrays, walk: Walk, point: Array) -> Array:
    """(n,) each row's expected error, as a multiple of its series' usual one."""
    factor = learnt["by_step"][walk.rows.step - walk.job.steps[0]] * learnt["by_phase"][_phase(walk)]
    return factor * _height(learnt["usual_level"], walk.ids, point) ** learnt["power"]


def _height(level: Array, series: Array, point: Array) -> Array:
    """The forecast over the series' usual one; 1 if it has none."""
    usual = of_series(level, series)
    return (np.divide(np.abs(point), usual, out=np.ones(len(point)), where=usual > 0) + LEVEL_FLOOR) / (1 + LEVEL_FLOOR)


def _phase(walk: Walk) -> Array:
    grid = walk.job.grid
    if grid.is_sub_daily:
        return Calendar("time_of_day").read(walk.panel, walk.rows).astype(np.int64)
    return walk.rows.time % grid.season * PHASES // grid.season
