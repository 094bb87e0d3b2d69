"""`explain`: what the models have learnt, how the layers weigh them, where they err, and what made each forecast."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, Arrays, within
from tamcli.data.keys import as_text
from tamcli.data.panel import NEVER, Panel
from tamcli.data.reading.load import Source
from tamcli.engine.entries import run_entries
from tamcli.engine.explain_digest import actuals, bias, digest
from tamcli.engine.explain_parts import Split, split
from tamcli.engine.explain_tables import (
    DIAGNOSTICS,
    bias_frame,
    conformed,
    diagnostic_frames,
    effects_frame,
)
from tamcli.engine.frames import actual_column, forecast_columns, row_columns
from tamcli.engine.inputs import read_blocks_for
from tamcli.engine.modelfile import ModelSource, load_model
from tamcli.engine.ranges import ranges
from tamcli.engine.serving import check_history, shortfall
from tamcli.engine.shard import Shard
from tamcli.engine.summary import summarise
from tamcli.engine.turns import Turns, learning_turns, make_walk, run_origin
from tamcli.engine.weights import weights_frame
from tamcli.models.explanation import Inquiry
from tamcli.runtime.executor import executing
from tamcli.runtime.progress import note
from tamcli.stack.walk import Walk

MOST_ROWS = 500_000
"""Forecasts are split for as many of the newest origins as give about this many rows; for one at least."""
REPLAYED_ORIGINS = 100
SAMPLE_ROWS = 5_000
LEAST_SERIES = 1_000
"""Of data in several blocks, only as many blocks are explained as hold this many series."""


@dataclass(frozen=True)
class Explained:
    """docs/explain.md describes the frames."""

    effects: pl.DataFrame
    weights: pl.DataFrame
    diagnostics: pl.DataFrame
    contributions: pl.DataFrame | None
    parts: list[str]
    """The columns of `contributions` that add up to its `forecast`."""
    notes: dict[str, tuple[str, ...]]
    """For each model, how to read its effects."""
    summary: dict[str, Any]

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        frames = {"effects": self.effects, "weights": self.weights, "diagnostics": self.diagnostics}
        return frames if self.contributions is None else frames | {"contributions": self.contributions}


@dataclass(frozen=True)
class _Run:
    period: str
    walk: Walk
    split: Split


def explain(
    model: ModelSource, data: Source | None = None, *, device: str = "cpu", jobs: int | None = None
) -> Explained:
    """Explain a fitted model and, given data, its forecasts from the origins since it was fitted or updated."""
    fitted = replace(load_model(model), device=device)
    with executing(device, jobs, None) as executor:
        summary = summarise(fitted)
        if data is None:
            shown, count = fitted.shards[0].facts["series"], fitted.count
            found = [_explain(fitted.shard(), None, summary)]
        else:
            blocks = read_blocks_for(fitted, data, None, executor)
            taken = min(len(blocks), int(np.searchsorted(blocks.starts, LEAST_SERIES)))
            shown, count = blocks.starts[taken], blocks.count
            pairs = zip(blocks.places(fitted.fences), blocks.blocks[:taken], strict=False)
            found = [_explain(fitted.shard(number), block.panel(), summary) for number, block in pairs]
    if shown < count:
        note(f"This explains the first {shown:,} of {count:,} series. Give DATA with only those that you want.")
    return _merged(found)


def _merged(blocks: list[Explained]) -> Explained:
    """What is of a series comes from every block, and what is of them all from the first."""
    first, *others = blocks
    if not others:
        return first
    contributions = [one.contributions for one in blocks if one.contributions is not None]
    parts = list(dict.fromkeys(part for one in blocks for part in one.parts))
    rows = pl.concat(contributions, how="diagonal") if contributions else None
    return replace(
        first,
        effects=pl.concat([first.effects, *(one.effects.drop_nulls("series") for one in others)]),
        diagnostics=pl.concat([first.diagnostics, *(one.diagnostics.filter(name="series") for one in others)]),
        contributions=None if rows is None else rows.with_columns(rows[part].fill_null(0) for part in parts),
        parts=parts,
    )


def _explain(fitted: Shard, data: Panel | None, summary: dict[str, Any]) -> Explained:
    digests, inquiry = {"warm-up": within(fitted.training, "digest")}, Inquiry(fitted.job, fitted.levels)
    model, runs, checks, time_type = fitted, [], [], _time_type(fitted)
    if data is not None:
        model, panel = fitted.meeting(data)
        runs, time_type = list(_runs(model, panel, "autocorrelation" in digests["warm-up"])), panel.time_type
        digests |= {run.period: digest(model.plan, run.walk, run.split.forecasts) for run in runs}
        walk = runs[-1].walk if runs else None
        sample = walk.rows[:: 1 + len(walk.rows) // SAMPLE_ROWS] if walk else None
        inquiry = replace(inquiry, panel=walk.panel if walk else panel, rows=sample)
        checks = [frame for run in runs for frame in _series_bias(model, run)] + list(_outside(model, panel))
    checks[:0] = [
        frame.with_columns(period=pl.lit(period))
        for period, found in digests.items()
        for frame in diagnostic_frames(model, found)
    ]
    explanations = {name: entry.explain(model.learnt[name], inquiry) for name, entry in model.plan.models.items()}
    effects = pl.concat(effects_frame(name, explanation) for name, explanation in explanations.items())
    digests.pop("training", None)
    weights = [weights_frame(model.plan, model.grid, time_type, found) for found in digests.values()]
    contributions, parts = _contributions(runs[0]) if runs else (None, [])
    return Explained(
        effects.with_columns(series=_series_names(model.keys).gather(effects["series"])),
        pl.concat(weights),
        pl.concat([DIAGNOSTICS.to_frame(), *(conformed(frame, DIAGNOSTICS) for frame in checks)]),
        contributions,
        parts,
        {name: explanation.notes for name, explanation in explanations.items()},
        summary | {"contributions": runs[0].period if runs else None},
    )


def _runs(model: Shard, panel: Panel, has_findings: bool) -> Iterator[_Run]:
    """What production forecasts from the data's new origins; and where that leaves a gap, a replay of old ones."""
    job, plan = model.job, model.plan
    origin = run_origin(job, panel)
    clock = model.series["clock"][panel.ids]
    clock = np.where(clock == -NEVER, origin, clock)
    if (origin >= clock).all():
        check_history([shortfall(model, plan, panel, clock)])
        turns = learning_turns(job, clock, origin, int(model.training["spacing"]), issue_last=True)
        if len((run := _run("new", model, panel, turns, model.states)).walk.rows):
            yield run
            if has_findings or not np.isnan(actuals(run.walk, run.walk.rows)).all():
                return
    # The layers cannot go back, so they start afresh.
    states = {name: stage.layer.start(model.learnt[name], model.count) for name, stage in plan.stages.items()}
    spacing = max(1, len(job.steps) // job.interval)
    count = min(REPLAYED_ORIGINS, 1 + MOST_ROWS // (panel.count * len(job.steps)))
    start = np.maximum(origin - count * spacing * job.interval, np.minimum(origin, panel.first.min()))
    turns = learning_turns(job, job.latest_origin(start), origin, spacing, issue_last=False)
    if len((run := _run("training", model, panel, turns, states)).walk.rows):
        yield run


def _run(period: str, model: Shard, panel: Panel, turns: Turns, states: dict[str, Arrays]) -> _Run:
    job, plan = model.job, model.plan
    first = max(0, len(turns.origins) - 1 - MOST_ROWS // (panel.count * len(job.steps)))
    earlier, newest = (Turns(turns.origins[at], turns.issues[at], turns.learns[at]) for at in np.s_[:first, first:])
    if first and plan.stages:
        serving = plan.feeding(plan.stages)
        for _, stretch in earlier.stretches(job):
            run_entries(model, serving, make_walk(plan, job, panel, stretch, model.count)[0], states)
    walk, _ = make_walk(plan, job, panel, newest, model.count)
    return _Run(period, walk, split(model, plan, walk, states))


def _contributions(run: _Run) -> tuple[pl.DataFrame, list[str]]:
    walk, final = run.walk, list(run.split.forecasts.values())[-1]
    columns = [*row_columns(walk.panel, walk.rows), *forecast_columns(final, slice(None), ())]
    columns.append(actual_column(walk.panel, walk.rows))
    taken = {column.name for column in columns}
    parts = [pl.Series(f"({name})" if name in taken else name, values) for name, values in run.split.terms.items()]
    order = np.argsort(walk.rows.series, kind="stable")
    return pl.DataFrame([*columns, *parts])[order], [part.name for part in parts]


def _series_bias(model: Shard, run: _Run) -> Iterator[pl.DataFrame]:
    walk = run.walk
    error = run.split.forecasts[model.plan.final].point - actuals(walk, walk.rows)
    if walk.panel.count > 1 and (known := ~np.isnan(error)).any():
        table = bias(walk.rows.series[known], walk.panel.count, error[known])
        yield bias_frame("series", _series_names(walk.panel.keys), table).with_columns(period=pl.lit(run.period))


def _outside(model: Shard, panel: Panel) -> Iterator[pl.DataFrame]:
    """For each column, the share of its values since training that lie outside the range that training saw."""
    newer = panel.times > np.repeat(model.series["trained"][panel.ids], panel.lengths)
    for known in ranges(model.training, panel):
        values: Array = panel.columns[known.name][newer] if known.name in panel.columns else panel.statics[known.name]
        if len(values := values[~np.isnan(values)]):
            share = np.mean((values < known.low) | (values > known.high))
            row = {"name": known.name, "rows": len(values), "value": share, "low": known.low, "high": known.high}
            yield pl.DataFrame({"period": "new", "check": "out-of-range"} | row)


def _series_names(keys: pl.DataFrame) -> pl.Series:
    """As messages show them; null for a lone series."""
    if not keys.width:
        return pl.Series([None], dtype=pl.String)
    pairs = [f"{column.name}=" + column.fill_null("all") for column in as_text(keys)]
    return pl.select(pl.concat_str(pairs, separator=", ")).to_series()


def _time_type(model: Shard) -> pl.DataType:
    grid = model.grid
    return pl.Int64() if grid.is_integer else pl.Datetime("us", grid.zone) if grid.is_sub_daily else pl.Date()
