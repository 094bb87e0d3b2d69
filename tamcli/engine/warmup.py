"""How long the warm-up is, and at which origins layers learn."""

import math

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.duration import Duration
from tamcli.data.panel import Spans
from tamcli.formula.job import Job

ROW_BUDGET = 400_000
MAX_TURNS = 750
MIN_TURNS = 3


def typical_length(panel: Spans) -> int:
    """The length of the series that the median row belongs to, which a few short series do not move."""
    lengths = np.sort(np.maximum(panel.last_target - panel.first + 1, 0))
    return int(lengths[np.searchsorted(np.cumsum(lengths), lengths.sum() / 2)])


def steps_in_year(job: Job) -> int:
    return 0 if job.grid.is_integer else round(Duration(1, "y").microseconds / job.grid.frequency.microseconds)


def plan_warmup(job: Job, panel: Spans, end: Array, asked: Duration | None) -> tuple[Array, int]:
    """(S,) the origin at which the warm-up starts, and the spacing: layers learn at every so many origins.

    By default it is a year, or six horizons if that is longer, and never over a third of the history. Origins are
    spaced to keep within budget, but at most a horizon apart, so that every target is still learnt from.
    """
    wanted = min(typical_length(panel) // 3, max(steps_in_year(job), 6 * job.reach, 60))
    origins = max(1, (job.grid.steps(asked) if asked else wanted) // job.interval)
    turns = int(np.clip(ROW_BUDGET // (panel.count * len(job.steps)), MIN_TURNS, MAX_TURNS))
    spacing = max(1, min(-(-origins // turns), job.grid.steps(job.scope.horizon) // job.interval))
    # Origins that always fell at the same point of the season would teach each step only one time of day.
    while math.gcd(spacing, max(1, job.grid.season // job.interval)) > 1:
        spacing -= 1
    count = -(-origins // spacing)
    back = spacing * (count if asked else min(count, 2 * turns))
    schedule = job.origins(int(end.min()) - (back + 1) * job.grid.most_steps(job.every or Duration(1)), int(end.max()))
    return schedule[np.maximum(np.searchsorted(schedule, end) - back, 0)], spacing
