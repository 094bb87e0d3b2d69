"""The last word: real backtests, on the latest rows before the test period, which the evolution never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from tamcli.data.arrays import Array
from tamcli.data.panel import Panel
from tamcli.engine.backtest import run_trial
from tamcli.engine.period import Period
from tamcli.evaluation.trial import BASELINE
from tamcli.spec.load import load_spec

LAYERS = ("kalman", "adaptive")
LAYER_GAIN, MIX_GAIN = 0.01, 0.004
SHARES = (0.15, 0.3, 0.5, 0.75, 1.0)
PARTS, SURENESS = 8, 1.9
"""A gain must be this many standard errors, judged from this many stretches of time: a t test at 5%.

A laxer test lets in experts that `opera` then trusts too much."""


@dataclass(frozen=True)
class Holdout:
    panel: Panel
    period: Period

    def errors(self, values: dict[str, Any]) -> tuple[pl.DataFrame, str]:
        """Each row's `series`, `origin` and `time` with each entry's scaled error; and the final entry's name."""
        trial = run_trial(load_spec(values), self.panel, self.period, "cpu")
        entries = trial.rows.partition_by("model", as_dict=True)
        if not entries:
            return pl.DataFrame(), trial.final
        rows = entries[BASELINE,]
        series = _series_of(rows, trial.keys)
        frame = pl.DataFrame({"series": series, "origin": rows["origin"], "time": rows[trial.time]})
        for (name,), own in entries.items():
            median = own["q0.5"] if "q0.5" in own and not own["q0.5"].has_nulls() else own["forecast"]
            frame = frame.with_columns((median - own["actual"]).alias(f"error {name}"))
        scaled = _series_of(trial.scales, trial.keys)
        unit = series.replace_strict(scaled, trial.scales.to_series(-1), default=None, return_dtype=pl.Float64)
        return frame.with_columns(pl.selectors.starts_with("error ") / unit).filter(unit > 0).drop_nulls(), trial.final


def _series_of(rows: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
    return rows.select(keys).hash_rows() if keys else pl.zeros(rows.height, pl.UInt64, eager=True)


@dataclass(frozen=True)
class Verdict:
    scores: dict[str, float]
    """Each entry's holdout MAE, over seasonal naive's."""
    start: float
    chosen: dict[str, str | None]
    """The experts that earn a place, each with the layer that it is to be read through."""
    mixed: float
    stands_alone: bool
    """Whether the one expert is best with none of the starting forecast."""


def judge(start: pl.DataFrame, final: str, rivals: pl.DataFrame, experts: list[str]) -> Verdict:
    """Add experts to the starting forecast one by one, as long as a fixed share of each cuts the error."""
    rows = start.select("series", "origin", "time", start=pl.col(f"error {final}")).join(
        rivals, on=["series", "origin", "time"]
    )
    rows = rows.sort("time", "series", "origin")
    naive = max(abs(rows[f"error {BASELINE}"].to_numpy()).sum(), 1e-300)
    errors = {name.removeprefix("error "): rows[name].to_numpy() for name in rows.columns if name.startswith("error ")}
    scores = {name: float(abs(error).sum() / naive) for name, error in errors.items() if name != BASELINE}
    mix, chosen, shares = rows["start"].to_numpy(), {}, []
    options: dict[str, str | None] = {}
    for expert in experts:
        layer = min(LAYERS, key=lambda kind: scores[entry_name(expert, kind)])
        options[expert] = layer if scores[entry_name(expert, layer)] < (1 - LAYER_GAIN) * scores[expert] else None
    while options:
        blends = {
            (expert, share): (1 - share) * mix + share * errors[entry_name(expert, options[expert])]
            for expert, share in product(options, SHARES)
        }
        expert, share = min(blends, key=lambda key: abs(blends[key]).sum())
        if not _beats(blends[expert, share], mix):
            break
        mix, chosen[expert] = blends[expert, share], options.pop(expert)
        shares.append(share)
    return Verdict(
        scores,
        float(abs(rows["start"].to_numpy()).sum() / naive),
        chosen,
        float(abs(mix).sum() / naive),
        shares == [1.0],
    )


def entry_name(expert: str, layer: str | None) -> str:
    return f"{expert}_{layer}" if layer else expert


def _beats(errors: Array, incumbent: Array) -> bool:
    gains = abs(incumbent) - abs(errors)
    parts = np.array([part.sum() for part in np.array_split(gains, PARTS)])
    return bool(gains.sum() > max(MIX_GAIN * abs(incumbent).sum(), SURENESS * parts.std(ddof=1) * np.sqrt(PARTS)))
