"""`backtest`: the walk that production would have made, with the forecasts of some origins kept."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, pick, stable_order
from tamcli.data.panel import NEVER, Panel
from tamcli.data.reading.load import Source
from tamcli.data.times import Moment
from tamcli.engine.entries import run_entries, sound
from tamcli.engine.explain_tables import effects_overview
from tamcli.engine.fingerprint import data_fingerprint, fingerprint
from tamcli.engine.fit import fit_panel
from tamcli.engine.frames import actual_column, forecast_columns, history_frame, key_columns, row_columns, time_column
from tamcli.engine.inputs import read_panel
from tamcli.engine.model import FittedModel
from tamcli.engine.period import Period, choose_period
from tamcli.engine.turns import make_walk
from tamcli.engine.weights import mean_weights, merged_weights, weights_frame
from tamcli.evaluation.backtest import Backtest, evaluate
from tamcli.evaluation.saved_run import find_saved_run
from tamcli.evaluation.trial import BASELINE, Trial
from tamcli.models.naive import Naive
from tamcli.runtime.progress import task
from tamcli.runtime.threads import using_jobs
from tamcli.spec.load import SpecSource, load_spec
from tamcli.spec.plan import make_job, make_plan
from tamcli.spec.spec import Spec
from tamcli.version import __version__


@dataclass(frozen=True)
class _Scored:
    """The scored rows of one stretch of the walk."""

    series: Array
    frames: dict[str, pl.DataFrame]
    crossings: dict[str, int]
    skipped: int
    weights: pl.DataFrame


def backtest(
    spec: SpecSource,
    data: Source,
    *,
    start: Moment | None = None,
    end: Moment | None = None,
    stride: int | str | None = None,
    refit: int | str | None = None,
    baseline: str | PathLike[str] | None = None,
    device: str = "cpu",
    jobs: int | None = None,
) -> Backtest:
    """Score every model and layer from rolling origins, beside seasonal naive, and apply the spec's gates."""
    spec = load_spec(spec)
    panel = read_panel(spec.data, data, spec.hierarchy)
    job = make_job(spec, make_plan(spec, panel.grid.frequency, panel.levels), panel.grid)
    period = choose_period(job, panel, spec.backtest, start, end, stride, refit)
    saved = None if baseline is None else find_saved_run(Path(baseline))
    with using_jobs(jobs):
        trial = run_trial(spec, panel, period, device)
    return evaluate(trial, spec.backtest.gates, saved)


def run_trial(spec: Spec, panel: Panel, period: Period, device: str) -> Trial:
    stretches: list[_Scored] = []
    warmups = []
    with task("Backtesting", period.count) as advance:
        for numbers in period.fits():
            model = fit_panel(spec, panel, period.origins(numbers[:1])[0], device)
            warmups.append(int(model.training["warmup"]))
            for scored, done in _walk(model, panel, period, numbers):
                stretches.append(scored)
                advance(done)
    order = stable_order(np.concatenate([scored.series for scored in stretches]))
    names = list(stretches[0].frames)
    rows = pl.concat([pl.concat([scored.frames[name] for scored in stretches])[order] for name in names])
    levels = [level for level in spec.quantiles if rows.get_column(f"q{level}").count()]
    crossings: Counter[str] = Counter()
    for scored in stretches:
        crossings.update(scored.crossings)
    first_origin = period.origins(np.arange(1))[0]
    return Trial(
        rows=rows.drop(f"q{level}" for level in spec.quantiles if level not in levels),
        final=model.plan.final,
        keys=panel.keys.columns,
        time=spec.data.time_name,
        target=spec.data.target_name,
        quantiles=levels,
        scales=_scales(panel.until(first_origin)),
        history=history_frame(panel.ending(np.minimum(panel.last, period.end))),
        periods=_periods(panel, period, int(first_origin.max()), warmups[0]),
        crossings=dict(crossings),
        skipped=sum(scored.skipped for scored in stretches),
        provenance={"version": __version__, "spec": fingerprint(spec.to_dict()), "data": data_fingerprint(panel)},
        tables={
            "weights": merged_weights([scored.weights for scored in stretches]),
            "effects": effects_overview(model),
        },
    )


def _walk(fitted: FittedModel, data: Panel, period: Period, numbers: Array) -> Iterator[tuple[_Scored, float]]:
    """One fit's share of the test period, in stretches, each with the number of origins that it accounts for."""
    model, panel = fitted.meeting(data)
    plan, job = model.plan, model.job
    turns, is_scored = period.turns(numbers, int(model.training["spacing"]) if plan.stages else None)
    for some, stretch in turns.stretches(job):
        walk, lacking = make_walk(plan, job, panel, stretch, model.count, period.end)
        forecasts = run_entries(model, plan, walk, model.states)
        forecasts[BASELINE] = sound(model, walk, Naive().predict({}, job, walk.panel, walk.rows))
        kept = np.repeat(is_scored[some], np.diff(walk.turns)) & (walk.rows.time >= period.start[walk.rows.series])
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
        crossings = {name: int(one.crossed[kept].sum()) for name, one in forecasts.items() if one.crossed is not None}
        weights = weights_frame(plan, panel.grid, panel.time_type, mean_weights(plan, walk, forecasts, kept))
        skipped = period.scores(lacking) & (lacking.time <= panel.last[lacking.series])
        yield (
            _Scored(rows.series, frames, crossings, int(skipped.sum()), weights),
            len(numbers) * len(stretch.origins) / len(is_scored),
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


def _periods(panel: Panel, period: Period, first_origin: int, warmup: int) -> pl.DataFrame:
    begin = int(panel.first.min())
    spans = {
        "training": (begin, first_origin - warmup),
        "warm-up": (max(begin, first_origin - warmup + 1), first_origin),
        "test": (int(period.start.max()), int(period.end.max())),
    }
    spans = {name: span for name, span in spans.items() if span[0] <= span[1]}
    first, last = np.array(list(spans.values())).T
    return pl.DataFrame(
        [pl.Series("period", list(spans)), time_column(panel, first, "first"), time_column(panel, last, "last")]
    )
