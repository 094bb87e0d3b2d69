"""Which rows each turn of a walk has."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tamcli.data.aggregates import least_patience
from tamcli.data.arrays import Array, batches, starts_of
from tamcli.data.hierarchy import Hierarchy
from tamcli.data.panel import NEVER, Panel, Spans
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.spec.plan import Plan
from tamcli.stack.walk import Walk

STRETCH_ROWS = 2_000_000
"""A long walk goes in stretches of about this many rows."""


@dataclass(frozen=True)
class Turns:
    origins: Array
    """(K, S) as in Walk."""
    issues: Array
    """(K, S) whether the series is forecast, if it is alive; otherwise it only receives truths."""
    learns: Array
    """(K,) whether layers learn from the turn's forecasts."""

    def stretches(self, job: Job) -> Iterator[tuple[slice, "Turns"]]:
        for some in batches(self.issues.sum(1) * len(job.steps), STRETCH_ROWS):
            yield some, Turns(self.origins[some], self.issues[some], self.learns[some])


def learning_turns(job: Job, clock: Array, origin: Array, spacing: int, issue_last: bool) -> Turns:
    """Every `spacing`-th scheduled origin from each series' clock, up to a last turn at its `origin`."""
    schedule = job.origins(int(np.minimum(clock, origin).min()), int(origin.max()))
    first, last = (np.searchsorted(schedule, time) for time in (np.minimum(clock, origin), origin))
    counts = -((first - last) // spacing)
    number = np.arange(-counts.max(), 0)[:, None] + counts
    origins = np.where(number >= 0, schedule[first + np.maximum(number, 0) * spacing], NEVER)
    issues = np.vstack([number >= 0, np.full(len(origin), issue_last)])
    return Turns(np.vstack([origins, origin]), issues, np.arange(len(issues)) < len(origins))


def run_origin(job: Job, data: Spans, latest: int | None = None) -> Array:
    """(S,) the latest scheduled origin at or before the newest target, and at or before `latest`."""
    if data.schema.align == "end":
        newest = data.last_target if latest is None else data.newest_by(latest)
        if (newest > NEVER).any():
            before = data.first - 1 if latest is None else np.minimum(data.first - 1, latest)
            return job.latest_origin(np.where(newest > NEVER, newest, before))
    end = data.last_target.max() if latest is None else min(latest, data.last_target.max())
    return np.repeat(job.latest_origin(np.array([end])), data.count)


def patience(job: Job) -> int:
    """A series with no target in this many steps, and no rows ahead, has ended."""
    least = least_patience(job.grid)
    return least if job.scope.hierarchy else max(job.reach, job.interval, least)


def make_walk(
    plan: Plan, job: Job, panel: Panel, turns: Turns, known_series: int, until: Array | None = None
) -> tuple[Walk, Rows]:
    """The walk, and the rows left out of it for want of a known-future input. No row lies after its series' `until`."""
    turn, series = np.nonzero(turns.issues)
    origin = turns.origins[turn, series]
    recent = panel.newest_target(series, origin) > origin - patience(job)
    has_rows_ahead = (panel.last[series] > origin) & (panel.first[series] <= origin + job.reach)
    alive = recent | has_rows_ahead
    if job.scope.hierarchy:
        # Unless they hold known-future inputs, a leaf's later rows would tell its sums that it has a future.
        living = np.zeros(turns.issues.T.shape)
        living[series, turn] = alive if plan.future_inputs() else recent
        alive = Hierarchy.of(panel.keys, job.scope.hierarchy).sums(living)[series, turn] > 0
    if not alive.all():
        turn, series, origin, recent = turn[alive], series[alive], origin[alive], recent[alive]
    rows = job.rows(series, origin)
    counts = job.last_time(origin) - origin - job.scope.gap
    turn, teaches = np.repeat(turn, counts), np.repeat(recent & turns.learns[turn], counts)
    wanted = np.ones(len(rows), bool) if until is None else rows.time <= until[rows.series]

    last = panel.last.copy()
    np.maximum.at(last, rows.series[wanted], rows.time[wanted])
    panel = panel.ending(last)
    complete = np.ones(len(rows), bool)
    if columns := plan.future_inputs():
        position = panel.position(rows.series, rows.time)
        complete = rows.time >= panel.first[rows.series]
        for column in columns:
            complete &= ~np.isnan(panel.columns[column].take(position, mode="clip"))
    lacking = rows[wanted & ~complete]
    if not (kept := wanted & complete).all():
        rows, turn, teaches = rows[kept], turn[kept], teaches[kept]
    starts = starts_of(np.bincount(turn, minlength=len(turns.origins)))
    return Walk(job, panel, turns.origins, rows, starts, teaches, known_series), lacking
