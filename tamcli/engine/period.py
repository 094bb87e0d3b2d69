"""A backtest's test period: its origins, which of them are scored, and where the models are fitted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.duration import Duration
from tamcli.data.panel import Spans
from tamcli.data.times import Moment, first_step_of, last_step_of
from tamcli.engine.turns import Turns
from tamcli.engine.warmup import steps_in_year, typical_length
from tamcli.errors import UsageError
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.spec.spec import BacktestSettings


@dataclass(frozen=True)
class Period:
    """Origins are numbered from 0, the first of the test period."""

    start: Array
    """(S,) the first time to be forecast."""
    end: Array
    schedule: Array
    base: Array
    """(S,) the place in `schedule` of origin 0."""
    count: int
    stride: int
    """In origins, as is `refit`."""
    refit: int

    def __getitem__(self, series: slice) -> "Period":
        return replace(self, start=self.start[series], end=self.end[series], base=self.base[series])

    def origins(self, numbers: Array) -> Array:
        """(K, S)"""
        return self.schedule.take(numbers[:, None] + self.base, mode="clip")

    def fits(self) -> Iterator[Array]:
        """The origins that each fit serves, up to its last scored one."""
        for first in range(0, self.count, self.refit):
            last = (min(first + self.refit, self.count) - 1) // self.stride * self.stride
            if last >= first:
                yield np.arange(first, last + 1)

    def turns(self, numbers: Array, spacing: int | None) -> tuple[Turns, Array]:
        """The origins that are scored or learnt from, and which are scored."""
        scored = numbers % self.stride == 0
        learns = (numbers - numbers[0]) % spacing == 0 if spacing else np.zeros(len(numbers), bool)
        taken = scored | learns
        issues = numbers[taken, None] + self.base < len(self.schedule)
        return Turns(self.origins(numbers[taken]), issues, learns[taken]), scored[taken]

    def scores(self, rows: Rows) -> Array:
        number = np.searchsorted(self.schedule, rows.origin) - self.base[rows.series]
        return (number % self.stride == 0) & (rows.time >= self.start[rows.series])


def choose_period(
    job: Job,
    panel: Spans,
    settings: BacktestSettings,
    start: Moment | None,
    end: Moment | None,
    stride: int | str | None,
    refit: int | str | None,
) -> Period:
    """Options win over the spec. By default: the last fifth of the data, up to a year or three horizons."""
    grid, horizon = panel.grid, panel.grid.steps(job.scope.horizon)
    start, end = (settings.start if start is None else start), (settings.end if end is None else end)
    newest = int(panel.last_target.max())
    own_ends = panel.schema.align == "end" and start is None
    last = np.maximum(panel.last_target, panel.first) if own_ends else np.full(panel.count, newest)
    if end is not None:
        last = np.minimum(last, last_step_of(end, grid, "--end"))
    if start is None:
        length = min(typical_length(panel) // 5, max(steps_in_year(job), 3 * horizon))
        first = job.latest_origin(last - max(1, length // horizon) * horizon - job.scope.gap) + job.steps[0]
    else:
        first = np.full(panel.count, first_step_of(start, grid, "--start"))
    if (first > last).all() or (first - job.steps[0] < panel.first.min()).all():
        raise UsageError(
            f"Cannot test from {grid.label(first.max())} to {grid.label(last.max())}: the targets run from "
            f"{grid.label(panel.first.min())} to {grid.label(newest)}. "
            "Set --start and --end inside them, after some history."
        )
    schedule = job.origins(int(first.min()) - job.steps[0], int(last.max()) - job.steps[0])
    base, final = (np.searchsorted(schedule, time - job.steps[0], side="right") - 1 for time in (first, last))
    count = int((final - base).max()) + 1
    return Period(
        first,
        last,
        schedule,
        base,
        count,
        _origins_in(job, settings.stride if stride is None else stride, "--stride") or max(1, horizon // job.interval),
        _origins_in(job, settings.refit if refit is None else refit, "--refit") or count,
    )


def overlap(settings: BacktestSettings, stride: int | str | None, job: Job) -> int:
    """How many of the scored origins forecast each time."""
    origins = _origins_in(job, settings.stride if stride is None else stride, "--stride")
    return max(1, len(job.steps) // (origins * job.interval)) if origins else 1


def _origins_in(job: Job, span: Duration | int | str | None, option: str) -> int | None:
    if span is None:
        return None
    try:
        steps = job.grid.steps(Duration.parse(span))
    except ValueError as error:
        raise UsageError(f"{option}: {error}") from None
    count = max(1, round(steps / job.interval))
    if steps != count * job.interval and not (job.every and job.every.months):
        raise UsageError(
            f"{option} {span} is off the schedule, every {job.every}. Use a multiple of {job.interval} steps."
        )
    return count
