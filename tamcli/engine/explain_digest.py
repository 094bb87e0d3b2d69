"""A walk in a few numbers: where the final forecast errs, and how the layers' weights move.

`fit` keeps that of the warm-up in the model file, so that `tam explain` has out-of-sample findings without any data.
"""

import numpy as np

from tamcli.data.arrays import Array, Arrays, distinct, lookup, pick
from tamcli.data.duration import DAY
from tamcli.engine.weights import mean_weights
from tamcli.formula.calendar import Calendar
from tamcli.formula.rows import Rows
from tamcli.formula.variables import Step, Variable
from tamcli.models.forecast import Forecast
from tamcli.spec.plan import Plan
from tamcli.stack.walk import Walk

MOST_ROWS = 100_000
"""Beyond about this many, the errors are those of a sample of the series."""
MOST_LEVELS = 1000
FIRST_LAGS = 12


def digest(plan: Plan, walk: Walk, forecasts: dict[str, Forecast]) -> Arrays:
    every = -(-len(walk.rows) // MOST_ROWS) | 1
    some = slice(None) if every == 1 or walk.panel.count < 4 * every else np.flatnonzero(walk.rows.series % every == 0)
    rows = walk.rows[some]
    error = forecasts[plan.final].point[some] - actuals(walk, rows)
    if not (known := ~np.isnan(error)).all():
        rows, error = rows[known], error[known]
    found = mean_weights(plan, walk, forecasts, slice(None))
    if len(rows):
        found |= {"autocorrelation": _autocorrelation(walk, rows, error)}
        for number, variable in enumerate(facets(plan, walk.job.grid.frequency.microseconds)):
            values = variable.read(walk.panel, rows)
            if len(levels := distinct(values)) <= MOST_LEVELS:
                found[f"bias{number}"] = np.column_stack([levels, bias(lookup(levels, values), len(levels), error)])
    return found


def facets(plan: Plan, step: float) -> list[Variable]:
    """What errors are grouped by, for steps of so many microseconds."""
    cycles = {"time_of_day": DAY, "day_of_week": 7 * DAY, "month": 300 * DAY}
    calendar = [Calendar(name) for name, length in cycles.items() if 0 < step < length]
    own = [group for model in plan.models.values() for group in model.groups(plan.scope)]
    return list(dict.fromkeys([Step(), *calendar, *own]))


def actuals(walk: Walk, rows: Rows) -> Array:
    panel = walk.panel
    return pick(panel.target, panel.position(rows.series, rows.time), rows.time >= panel.first[rows.series])


def bias(level: Array, count: int, error: Array) -> Array:
    """(count, 3) the rows at each level, their mean error and their mean absolute error. Level -1 is left out."""
    rows, total, size = (np.bincount(level + 1, values, count + 1)[1:] for values in (None, error, abs(error)))
    return np.column_stack([rows, total / np.maximum(rows, 1), size / np.maximum(rows, 1)])


def _autocorrelation(walk: Walk, rows: Rows, error: Array) -> Array:
    """(lags, 3) each lag, its pairs, and the correlation of the errors of the newest forecast of each time."""
    series = lookup(distinct(rows.series), rows.series)
    _, mean, size = bias(series, series.max() + 1, error).T
    time = rows.time - walk.origins[-1, rows.series]
    time -= time.min()
    newest = np.full((len(mean), time.max() + 1), -1)
    np.maximum.at(newest, (series, time), np.arange(len(rows)))
    # Each series counts alike, whatever its size.
    errors = np.append((error - mean[series]) / np.where(size > 0, size, np.inf)[series], 0)[newest]
    known, season = newest >= 0, walk.job.grid.season
    lags = {*range(1, FIRST_LAGS + 1), season, 2 * season, *[7 * season][: walk.job.grid.is_sub_daily]}
    found, variance = [], (errors**2).sum() / known.sum()
    for lag in sorted(lags):
        if variance and (pairs := np.count_nonzero(known[:, lag:] & known[:, :-lag])) >= FIRST_LAGS:
            found.append((lag, pairs, np.einsum("ij,ij", errors[:, lag:], errors[:, :-lag]) / pairs / variance))
    return np.array(found).reshape(-1, 3).clip([0, 0, -1], [np.inf, np.inf, 1])
