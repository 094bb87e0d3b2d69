"""`predict`: catch the layers up, and forecast the horizon after one origin."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, pick
from tamcli.data.panel import Panel
from tamcli.data.reading.load import Source
from tamcli.data.times import Moment, last_step_of
from tamcli.engine.entries import run_entries
from tamcli.engine.fingerprint import data_fingerprint, model_fingerprint
from tamcli.engine.frames import forecast_columns, row_columns
from tamcli.engine.guards import check_age, check_strict, count_statuses
from tamcli.engine.inputs import read_panel_for
from tamcli.engine.model import FittedModel
from tamcli.engine.modelfile import ModelSource, load_model
from tamcli.engine.serving import check_history, check_origin
from tamcli.engine.sums import absent_leaves
from tamcli.engine.turns import Turns, learning_turns, make_walk, run_origin
from tamcli.errors import DataError, Problem, UsageError
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.runtime.progress import note, task
from tamcli.runtime.threads import using_jobs
from tamcli.spec.plan import Plan
from tamcli.stack.feedback import without_pending
from tamcli.version import __version__


@dataclass(frozen=True)
class Prediction:
    frame: pl.DataFrame
    model: FittedModel
    panel: Panel
    ended: list[str]
    """The series that were skipped, having no recent target and no rows ahead."""
    crossings: int
    origin: int
    """The latest, where series have their own."""

    def require(self, max_age: str | None, strict: bool) -> None:
        if max_age is not None:
            check_age(self.panel.grid, self.origin, max_age)
        if strict:
            check_strict(count_statuses(self.frame), self.ended)

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "target": self.panel.schema.target_name,
            "origin": self.panel.grid.label(self.origin),
            "rows": self.frame.height,
            "series": self.panel.count - len(self.ended),
            "statuses": count_statuses(self.frame),
            "ended": self.ended,
            "crossings": self.crossings,
        }

    @property
    def provenance(self) -> dict[str, str]:
        return {"version": __version__, "model": model_fingerprint(self.model), "data": data_fingerprint(self.panel)}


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
) -> pl.DataFrame:
    """Forecast the horizon after the newest target, or after `origin`. The model is left as it was."""
    result = prediction(model, data, origin, future, frozen, device, jobs)
    result.require(max_age, strict)
    return result.frame


def prediction(
    model: ModelSource,
    data: Source,
    origin: Moment | None,
    future: Source | None,
    frozen: bool,
    device: str,
    jobs: int | None,
) -> Prediction:
    model = replace(load_model(model), device=device)
    with using_jobs(jobs):
        return predict_panel(model, read_panel_for(model, data, future), origin, frozen)


def predict_panel(fitted: FittedModel, data: Panel, asked: Moment | None, frozen: bool) -> Prediction:
    model, panel = fitted.meeting(data)
    job, plan = model.job, model.plan.feeding([model.plan.final])
    origin = run_origin(job, panel) if asked is None else np.full(panel.count, _scheduled(job, panel, asked))
    check_origin(model, plan, panel, origin)
    start = np.minimum(model.series["clock"][panel.ids], origin) if plan.stages and not frozen else origin
    check_history(model, plan, panel, start, bool((start < origin).any()))
    turns = learning_turns(job, start, origin, int(model.training["spacing"]), issue_last=True)
    last_turn = Turns(turns.origins[-1:], turns.issues[-1:], turns.learns[-1:])
    walk, lacking = make_walk(plan, job, panel, last_turn, model.count)
    if len(lacking):
        raise DataError(*missing_inputs(plan, walk.panel, lacking))

    states = {name: without_pending(state) for name, state in model.states.items()} if frozen else model.states
    with task("Catching up", len(turns.origins)) as advance:
        for _, stretch in turns.stretches(job):
            walk, _ = make_walk(plan, job, panel, stretch, model.count)
            forecast = run_entries(model, plan, walk, states)[plan.final]
            advance(len(stretch.origins))
    final = slice(walk.turns[-2], None)
    rows = walk.rows[final]
    levels = () if forecast.quantiles is None else job.quantiles
    frame = pl.DataFrame([*row_columns(panel, rows), *forecast_columns(forecast, final, levels)])
    ended = np.setdiff1d(np.arange(panel.count), rows.series)
    _note_series(panel, ended, "have ended, and are skipped")
    late = np.flatnonzero(panel.newest_target(np.arange(panel.count), origin) < origin)
    _note_series(panel, np.setdiff1d(late, ended), "have no target at the origin")
    crossings = 0 if forecast.crossed is None else int(forecast.crossed[final].sum())
    skipped = [panel.name(series) for series in ended] + absent_leaves(model, panel)
    return Prediction(frame, fitted, data, skipped, crossings, int(origin.max()))


def missing_inputs(plan: Plan, panel: Panel, rows: Rows) -> list[Problem]:
    """The rows that lack each known-future input; inputs that lack the same rows are one problem."""
    position, inside = panel.position(rows.series, rows.time), rows.time >= panel.first[rows.series]
    columns_by_holes: dict[bytes, list[str]] = {}
    for column in plan.future_inputs():
        if (holes := np.isnan(pick(panel.columns[column], position, inside))).any():
            columns_by_holes.setdefault(holes.tobytes(), []).append(f"'{column}'")
    problems, label = [], panel.grid.label
    for mask, columns in columns_by_holes.items():
        lacking = rows[np.frombuffer(mask, bool)]
        shown = zip(lacking.series[:5], lacking.time[:5], strict=True)
        message = (
            f"Known-future {', '.join(columns)} {'are' if columns[1:] else 'is'} missing in {len(lacking):,} rows of "
            f"the horizon after {label(lacking.origin[0])}. Add the rows with an empty target, or give --future FILE."
        )
        samples = tuple(f"{panel.name(series)} at {label(time)}" for series, time in shown)
        problems.append(Problem("missing-future", message, len(lacking), samples))
    return problems


def _scheduled(job: Job, panel: Panel, asked: Moment) -> int:
    origin, label = last_step_of(asked, panel.grid, "--origin"), panel.grid.label
    if origin > panel.last.max():
        raise UsageError(f"--origin {asked} is after the data's last row, {label(panel.last.max())}. Give newer data.")
    if (latest := int(job.latest_origin(np.array([origin]))[0])) != origin:
        raise UsageError(
            f"--origin {asked} is off the schedule, every {job.every}. The origin before it is {label(latest)}."
        )
    return origin


def _note_series(panel: Panel, series: Array, what: str) -> None:
    if len(series):
        names = "; ".join(panel.name(one) for one in series[:10]) + ("; ..." if len(series) > 10 else "")
        note(f"{len(series):,} of {panel.count:,} series {what}: {names}")
