"""Checks of a Panel against the job that the spec sets."""

from typing import Any

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.panel import NEVER, Panel
from tamcli.engine.frames import time_column
from tamcli.engine.lacks import lack_problems, lacks
from tamcli.engine.turns import Turns, make_walk, run_origin
from tamcli.errors import Problem
from tamcli.formula.history import Lag, Last
from tamcli.formula.job import Job
from tamcli.models.forecast import MIN_HISTORY
from tamcli.spec.plan import Plan

Findings = tuple[list[Problem], list[Problem]]
"""Problems, and warnings."""


def describe(panel: Panel) -> dict[str, Any]:
    ends = time_column(panel, np.array([panel.first.min(), panel.last.max()]))
    first, last = (time if isinstance(time, int) else str(time) for time in ends)
    return {"series": panel.count, "frequency": str(panel.grid.frequency), "first": first, "last": last}


def gaps(panel: Panel) -> Findings:
    """Missing values before each series' last target."""
    time, series = panel.times, panel.series
    past = time <= panel.last_target[series]
    has_target = ~np.isnan(panel.target)
    warnings = []
    for name, values in panel.columns.items():
        is_target = name == panel.schema.target_name
        if len(missing := np.flatnonzero(np.isnan(values) & (past if is_target else has_target))):
            message = (
                f"{len(missing):,} of {past.sum():,} steps have no target. They are masked; "
                "if they mean zero, set schema.absent: zero."
                if is_target
                else f"'{name}' is missing in {len(missing):,} rows that have a target."
            )
            samples = tuple(f"{panel.name(series[at])} at {panel.grid.label(time[at])}" for at in missing[:3])
            warnings.append(Problem("gaps", message, len(missing), samples))
    for name, values in panel.statics.items():
        if len(lacking := np.flatnonzero(np.isnan(values))):
            warnings.append(about_series(panel, "gaps", lacking, f"have no value for the static input '{name}'."))
    return [], warnings


def history(plan: Plan, job: Job, panel: Panel) -> Findings:
    """Whether there is enough to fit on."""
    # Windows and seasons make do with what there is; a lag cannot.
    variables = [getattr(one, "inner", one) for model in plan.models.values() for one in model.variables(job.scope)]
    needed = MIN_HISTORY + max((one.lookback(job.grid) for one in variables if isinstance(one, Lag | Last)), default=0)
    short = np.flatnonzero(panel.last_target - panel.first + 1 < needed)
    if not len(short):
        return [], []
    if len(short) < panel.count:
        return [], [
            about_series(
                panel, "short-history", short, f"have under {needed:,} steps of history, and may get a fallback."
            )
        ]
    message = (
        f"Too little history: the models need at least {needed:,} steps. Give more rows, or shorten lags and windows."
    )
    return [Problem("short-history", message, len(short))], []


def next_forecast(plan: Plan, job: Job, panel: Panel) -> tuple[Findings, Findings]:
    """What `predict` would meet: series that are stale, and known-future inputs that are missing."""
    origin = run_origin(job, panel)
    turn = Turns(origin[None], np.ones((1, panel.count), bool), np.zeros(1, bool))
    walk, lacking = make_walk(plan, job, panel, turn, panel.count)
    ended = np.setdiff1d(np.arange(panel.count), np.concatenate([walk.rows.series, lacking.series]))
    late = np.setdiff1d(np.flatnonzero((panel.last_target < origin) & (panel.last_target > NEVER)), ended)
    kinds = [
        (ended, "are stale: they have ended, and will not be forecast."),
        (late, "are stale: they stop before the origin."),
    ]
    stale = [about_series(panel, "stale", series, text) for series, text in kinds if len(series)]
    if len(lacking) and (panel.last <= panel.last_target.max()).all():
        names = ", ".join(plan.future_inputs())
        message = (
            f"There are no future rows, which is fine for fit and backtest. predict will need {names} for the horizon."
        )
        return ([], stale), ([], [Problem("no-future", message, len(lacking))])
    return ([], stale), (lack_problems(lacks(plan, walk.panel, lacking)), [])


def about_series(panel: Panel, code: str, series: Array, what: str) -> Problem:
    def sample(one: int) -> str:
        newest = panel.last_target[one]
        return panel.name(one) + (f", last target at {panel.grid.label(newest)}" if newest > NEVER else "")

    return Problem(
        code, f"{len(series):,} of {panel.count:,} series {what}", len(series), tuple(map(sample, series[:5]))
    )
