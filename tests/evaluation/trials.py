"""Small trials made by hand."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from statistics import NormalDist

import numpy as np
import polars as pl

from tamcli.evaluation.trial import BASELINE, Trial

TRAINING = 30


def clock(kind: str, count: int) -> pl.Series:
    steps = pl.int_range(count, eager=True)
    if kind == "integer":
        return steps
    if kind == "date":
        return (steps + (date(2023, 1, 1) - date(1970, 1, 1)).days).cast(pl.Int32).cast(pl.Date)
    hours = pl.select(pl.lit(datetime(2023, 3, 24)) + pl.duration(hours=steps)).to_series()
    return hours.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris") if kind == "zoned" else hours


def make_trial(
    series: Sequence[str | None] = ("north", "south", "west"),
    *,
    origins: int = 8,
    horizon: int = 4,
    stride: int | None = None,
    quantiles: Sequence[float] = (0.1, 0.5, 0.9),
    kind: str = "date",
    key: str | None = "region",
    time: str = "day",
    target: str = "load",
    feature: str = "temperature",
    models: Sequence[str] = ("tam", "conformal"),
    noise: float = 1.0,
    seed: int = 0,
) -> Trial:
    """The actuals are the same whatever the seed. The last model is final, and the only one with quantiles."""
    stride = stride or horizon
    length = TRAINING + (origins - 1) * stride + horizon
    times, names = clock(kind, length), pl.Series(series, dtype=pl.String)
    inputs = np.random.default_rng(99).normal(size=(len(series), length))
    truth = 50 + 10 * np.sin(np.arange(length) * 2 * np.pi / 7) + 3 * inputs + np.arange(len(series))[:, None] % 9
    who, origin, step = np.indices((len(series), origins, horizon)).reshape(3, -1)
    origin, step = TRAINING - 1 + origin * stride, step + 1
    actual, random = truth[who, origin + step], np.random.default_rng(seed)

    def keyed(numbers: np.ndarray) -> dict[str, pl.Series]:
        return {key: names.gather(numbers)} if key else {}

    def rows_of(model: str, spread: float) -> pl.DataFrame:
        forecast = actual + spread * random.normal(size=len(actual))
        bands = {
            f"q{level}": pl.Series(forecast + spread * NormalDist().inv_cdf(level))
            if model == models[-1]
            else pl.repeat(None, len(actual), dtype=pl.Float64, eager=True)
            for level in quantiles
        }
        columns = {"origin": times.gather(origin), time: times.gather(origin + step), "step": step}
        texts = {"status": pl.repeat("ok", len(actual), eager=True), "actual": actual}
        frame = pl.DataFrame(keyed(who) | columns | {"forecast": forecast} | bands | texts)
        return frame.hstack([pl.repeat(model, len(actual), eager=True).alias("model")])

    spreads = {model: noise * (len(models) - place) for place, model in enumerate(models)} | {BASELINE: 5.0}
    owner, when = np.indices(truth.shape).reshape(2, -1)
    scale = {"scale" if key != "scale" else "seasonal scale": 1.0 + np.arange(len(series)) % 5}
    return Trial(
        rows=pl.concat([rows_of(model, spread) for model, spread in spreads.items()]),
        final=models[-1],
        keys=[key] if key else [],
        time=time,
        target=target,
        quantiles=list(quantiles),
        scales=pl.DataFrame(keyed(np.arange(len(series))) | scale).reverse(),
        history=pl.DataFrame(keyed(owner) | {time: times.gather(when), target: truth.ravel(), feature: inputs.ravel()}),
        periods=pl.DataFrame(
            {
                "period": ["training", "warm-up", "test"],
                "first": times.gather([0, 20, TRAINING]),
                "last": times.gather([19, TRAINING - 1, length - 1]),
            }
        ),
        crossings={models[-1]: 2} if len(quantiles) > 1 else {},
        skipped=0,
        provenance={"version": "0.1.0", "spec": "5bec", "data": "da7a"},
    )


def with_columns(trial: Trial, **columns: pl.Expr) -> Trial:
    return replace(trial, rows=trial.rows.with_columns(**columns))
