"""`predict`: catch the layers up, and forecast the horizon after one origin."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tamcli.data.arrays import Array
from tamcli.data.blocks import Blocks
from tamcli.data.panel import Panel, series_name
from tamcli.data.reading.load import Source
from tamcli.data.times import Moment, last_step_of
from tamcli.engine.entries import run_entries
from tamcli.engine.fingerprint import data_fingerprint
from tamcli.engine.frames import forecast_columns, row_columns
from tamcli.engine.guards import check_age, check_strict, count_statuses
from tamcli.engine.inputs import read_blocks_for
from tamcli.engine.lacks import Lack, lack_problems, lacks
from tamcli.engine.model import FittedModel
from tamcli.engine.modelfile import ModelSource, load_model
from tamcli.engine.serving import Shortfall, check_history, check_origin, shortfall
from tamcli.engine.shard import Shard
from tamcli.engine.sums import absent_leaves
from tamcli.engine.turns import Turns, learning_turns, make_walk, run_origin
from tamcli.errors import DataError, UsageError
from tamcli.formula.job import Job
from tamcli.runtime.executor import executing
from tamcli.runtime.progress import note, task
from tamcli.runtime.store import Kept, Store
from tamcli.stack.feedback import without_pending
from tamcli.version import __version__


@dataclass(frozen=True)
class _Outcome:
    """Of one block. Where inputs are `lacking`, it has nothing else but its `shortfall`."""

    shortfall: Shortfall
    lacking: list[Lack]
    rows: pl.LazyFrame = field(default_factory=pl.LazyFrame)
    statuses: dict[str, int] = field(default_factory=dict)
    crossings: int = 0
    ended: Array = None
    late: Array = None
    """(S,) each: the series that were skipped, and those others that have no target at the origin."""
    absent: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Prediction:
    rows: pl.LazyFrame
    statuses: dict[str, int]
    series: int
    ended: list[str]
    """The series that were skipped, having no recent target and no rows ahead."""
    crossings: int
    origin: int
    """The latest, where series have their own."""
    model: FittedModel
    store: Store
    """Held so that the rows last."""
    provenance: dict[str, str] = field(default_factory=dict)

    def require(self, max_age: str | None, strict: bool) -> None:
        if max_age is not None:
            check_age(self.model.grid, self.origin, max_age)
        if strict:
            check_strict(self.statuses, self.ended)

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "target": self.model.spec.data.target_name,
            "origin": self.model.grid.label(self.origin),
            "rows": sum(self.statuses.values()),
            "series": self.series,
            "statuses": self.statuses,
            "ended": self.ended,
            "crossings": self.crossings,
        }


def predict(
    model: ModelSource,
    data: Source,
    *,
    origin: Moment | None = None,
    future: Source | None = None,
    frozen: bool = False,
    max_age: str | None = None,
    strict: bool = False,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> pl.DataFrame:
    """Forecast the horizon after the newest target, or after `origin`. The model is left as it was."""
    result = prediction(model, data, origin, future, frozen, device, jobs, scheduler, traced=False)
    result.require(max_age, strict)
    return result.rows.collect()


def prediction(
    model: ModelSource,
    data: Source,
    origin: Moment | None,
    future: Source | None,
    frozen: bool,
    device: str,
    jobs: int | None,
    scheduler: str | None,
    traced: bool,
) -> Prediction:
    """Only a `traced` one has its provenance, which takes one more look at the data."""
    model = replace(load_model(model), device=device)
    with executing(device, jobs, scheduler) as executor:
        blocks = read_blocks_for(model, data, future, executor)
        result = _predict_blocks(model, blocks, origin, frozen)
        if traced:
            result.provenance.update(version=__version__, model=model.fingerprint(), data=data_fingerprint(blocks))
    return result


def _predict_blocks(model: FittedModel, data: Blocks, asked: Moment | None, frozen: bool) -> Prediction:
    job, store = model.job, data.executor.store(len(data))
    origin = run_origin(job, data) if asked is None else np.full(data.count, _scheduled(job, data, asked))
    shards = [model.opener(number) for number in data.places(model.fences)]
    outcomes = list(data.map("Forecasting", partial(_predict_block, frozen, store), shards, data.split(origin)))
    check_history([one.shortfall for one in outcomes])
    if lacking := [lack for one in outcomes for lack in one.lacking]:
        raise DataError(*lack_problems(lacking))
    ended, late = (
        np.flatnonzero(np.concatenate(masks))
        for masks in zip(*((one.ended, one.late) for one in outcomes), strict=True)
    )
    _note_series(data, ended, "have ended, and are skipped")
    _note_series(data, late, "have no target at the origin")
    if absent := outcomes[0].absent:
        note(f"The sums leave out {len(absent):,} fitted series that the data lacks, such as {absent[0]}.")
    statuses = sum((Counter(one.statuses) for one in outcomes), Counter[str]())
    skipped = [series_name(data.keys, series) for series in ended.tolist()] + absent
    return Prediction(
        rows=data.in_order([one.rows for one in outcomes]),
        statuses=dict(sorted(statuses.items())),
        series=data.count - len(skipped),
        ended=skipped,
        crossings=sum(one.crossings for one in outcomes),
        origin=int(origin.max()),
        model=model,
        store=store,
    )


def _predict_block(frozen: bool, store: Store, data: Panel, shard: Kept[Shard], origin: Array) -> _Outcome:
    model, panel = shard().meeting(data)
    job, plan = model.job, model.plan.feeding([model.plan.final])
    check_origin(model, plan, panel, origin)
    start = np.minimum(model.series["clock"][panel.ids], origin) if plan.stages and not frozen else origin
    short = shortfall(model, plan, panel, start, bool((start < origin).any()))
    turns = learning_turns(job, start, origin, int(model.training["spacing"]), issue_last=True)
    last_turn = Turns(turns.origins[-1:], turns.issues[-1:], turns.learns[-1:])
    walk, lacking = make_walk(plan, job, panel, last_turn, model.count)
    if len(lacking):
        return _Outcome(short, lacks(plan, walk.panel, lacking))

    states = {name: without_pending(state) for name, state in model.states.items()} if frozen else model.states
    with task("Catching up", len(turns.origins)) as advance:
        for _, stretch in turns.stretches(job):
            walk = walk if len(turns.origins) == 1 else make_walk(plan, job, panel, stretch, model.count)[0]
            forecast = run_entries(model, plan, walk, states)[plan.final]
            advance(len(stretch.origins))
    final = slice(walk.turns[-2], None)
    rows = walk.rows[final]
    levels = () if forecast.quantiles is None else job.quantiles
    frame = pl.DataFrame([*row_columns(panel, rows), *forecast_columns(forecast, final, levels)])
    ended = np.bincount(rows.series, minlength=panel.count) == 0
    late = (panel.newest_target(np.arange(panel.count), origin) < origin) & ~ended
    crossings = 0 if forecast.crossed is None else int(forecast.crossed[final].sum())
    kept, statuses = store.keep_frame(frame), count_statuses(frame)
    return _Outcome(short, [], kept, statuses, crossings, ended, late, absent_leaves(model, panel))


def _scheduled(job: Job, panel: Blocks, asked: Moment) -> int:
    origin, label = last_step_of(asked, panel.grid, "--origin"), panel.grid.label
    if origin > panel.last.max():
        raise UsageError(f"--origin {asked} is after the data's last row, {label(panel.last.max())}. Give newer data.")
    if (latest := int(job.latest_origin(np.array([origin]))[0])) != origin:
        raise UsageError(
            f"--origin {asked} is off the schedule, every {job.every}. The origin before it is {label(latest)}."
        )
    return origin


def _note_series(panel: Blocks, series: Array, what: str) -> None:
    if len(series):
        names = "; ".join(series_name(panel.keys, one) for one in series[:10]) + ("; ..." if len(series) > 10 else "")
        note(f"{len(series):,} of {panel.count:,} series {what}: {names}")
