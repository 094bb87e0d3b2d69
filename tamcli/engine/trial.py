"""One block's share of a backtest: its walk after each fit, and then its Trial."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, Arrays, pick, stable_order
from tamcli.data.panel import NEVER, Panel
from tamcli.engine.entries import run_entries, sound
from tamcli.engine.frames import actual_column, forecast_columns, history_frame, key_columns, row_columns
from tamcli.engine.period import Period
from tamcli.engine.shard import Shard
from tamcli.engine.turns import Turns, make_walk
from tamcli.engine.weights import mean_weights
from tamcli.evaluation.trial import BASELINE, Setup, Trial
from tamcli.models.naive import Naive
from tamcli.runtime.progress import task
from tamcli.runtime.store import Kept, Store


@dataclass(frozen=True)
class Stretch:
    """The scored rows of one stretch of the walk."""

    rows: Kept[tuple[Array, dict[str, pl.DataFrame]]]
    """Each row's series, and each entry's frame."""
    has_quantiles: bool
    crossings: Counter[str]
    skipped: int
    weights: Arrays


def walk_block(numbers: Array, store: Store, data: Panel, shard: Kept[Shard], period: Period) -> list[Stretch]:
    """The origins that one fit serves."""
    model, panel = shard().meeting(data)
    turns, is_scored = period.turns(numbers, int(model.training["spacing"]) if model.plan.stages else None)
    stretches = []
    with task("Walking", len(is_scored)) as advance:
        for some, stretch in turns.stretches(model.job):
            stretches.append(_stretch(model, panel, period, stretch, is_scored[some], store))
            advance(len(stretch.origins))
    return stretches


def block_trial(setup: Setup, levels: Sequence[float], panel: Panel, period: Period, stretches: list[Stretch]) -> Trial:
    """`levels` are the spec's quantiles, of which the setup has those that were forecast."""
    series, frames = zip(*(stretch.rows() for stretch in stretches), strict=True)
    order = stable_order(np.concatenate(series))
    rows = pl.concat([pl.concat([own[name] for own in frames])[order] for name in frames[0]])
    return Trial(
        **vars(setup),
        rows=rows.drop(f"q{level}" for level in levels if level not in setup.quantiles),
        scales=_scales(panel.until(period.origins(np.arange(1))[0])),
        history=history_frame(panel.ending(np.minimum(panel.last, period.end))),
    )


def _stretch(model: Shard, panel: Panel, period: Period, turns: Turns, is_scored: Array, store: Store) -> Stretch:
    plan, job = model.plan, model.job
    walk, lacking = make_walk(plan, job, panel, turns, model.count, period.end)
    forecasts = run_entries(model, plan, walk, model.states)
    forecasts[BASELINE] = sound(model, walk, Naive().predict({}, job, walk.panel, walk.rows))
    kept = np.repeat(is_scored, np.diff(walk.turns)) & (walk.rows.time >= period.start[walk.rows.series])
    if not plan.future_inputs():
        # Production would not have known of a series before its first target.
        kept &= panel.newest_target(walk.rows.series, walk.rows.origin) > NEVER
    kept = np.flatnonzero(kept)
    rows = walk.rows[kept]
    identity, actual = row_columns(panel, rows), actual_column(walk.panel, rows)
    frames = {
        name: pl.DataFrame([*identity, *forecast_columns(forecast, kept, job.quantiles), actual]).with_columns(
            model=pl.lit(name)
        )
        for name, forecast in forecasts.items()
    }
    return Stretch(
        store.keep((rows.series, frames)),
        bool(len(kept)) and any(one.quantiles is not None for one in forecasts.values()),
        Counter({name: int(one.crossed[kept].sum()) for name, one in forecasts.items() if one.crossed is not None}),
        int((period.scores(lacking) & (lacking.time <= panel.last[lacking.series])).sum()),
        mean_weights(plan, walk, forecasts, kept),
    )


def _scales(past: Panel) -> pl.DataFrame:
    """MASE's scale: the mean absolute change over a season or, where none is known, over one step."""
    position, age = np.arange(len(past.target)), past.times - np.repeat(past.first, past.lengths)
    scale = np.full(past.count, np.nan)
    for lag in dict.fromkeys([past.grid.season, 1]):
        if np.isnan(scale).any():
            change = np.abs(past.target - pick(past.target, position - lag, age >= lag))
            count = past.reduce(np.add, ~np.isnan(change), 0)
            mean = past.reduce(np.add, np.nan_to_num(change), 0.0) / np.where(count > 0, count, np.nan)
            scale = np.where(np.isnan(scale), mean, scale)
    # Under a name that no key may have.
    return pl.DataFrame([*key_columns(past, np.arange(past.count)), pl.Series("forecast", scale, nan_to_null=True)])
