"""A scored backtest: what `tamcli.backtest` returns."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from math import isfinite
from pathlib import Path
from typing import Any

import polars as pl

from tamcli.evaluation.gates import Gates
from tamcli.evaluation.metrics import score
from tamcli.evaluation.rows import Rows
from tamcli.evaluation.saved_run import SavedRun
from tamcli.evaluation.trial import Setup, Trial
from tamcli.evaluation.verdicts import Verdict, judge


@dataclass(frozen=True, eq=False)
class Backtest:
    metrics: pl.DataFrame
    """One row for each model and layer: `model`, the metrics (null if undefined), `skill` and counts."""
    gates: list[Verdict]
    rows: Rows = field(repr=False)

    @property
    def sums(self) -> pl.DataFrame:
        """What the metrics were made of, for each model and series."""
        return self.rows.sums

    @property
    def trial(self) -> Setup:
        return self.rows.trial

    @property
    def forecasts(self) -> pl.DataFrame:
        """The final forecast, with `actual`."""
        return self.lazy_forecasts.collect()

    @property
    def models(self) -> pl.DataFrame:
        """The forecast of every model and layer, with `actual` and `model`."""
        return self.lazy_models.collect()

    @property
    def lazy_forecasts(self) -> pl.LazyFrame:
        """For rows that are too many to hold. It can be read for as long as this Backtest is kept."""
        return self.rows.shown(self.trial.final).drop("model")

    @property
    def lazy_models(self) -> pl.LazyFrame:
        return self.rows.shown(*self.rows.models)

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in self.gates)

    @cached_property
    def counts(self) -> dict[str, int]:
        """How much of the final forecast was scored, and what was left out."""
        final = self.metrics.row(self.rows.models.index(self.trial.final), named=True)
        return {
            "series": self.rows.series.height,
            "origins": pl.concat(part.origins for part in self.rows.parts).n_unique(),
            "rows": self.rows.count,
            "scored": final["scored"],
            "missing_actuals": self.rows.count - final["scored"],
            "skipped": int(self.trial.skipped),
            "zero_actuals": final["zero_actuals"],
            "unscaled_series": final["unscaled_series"],
            "fallbacks": sum(part.fallbacks for part in self.rows.parts),
            "crossings": int(self.trial.crossings.get(self.trial.final, 0)),
        }

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON values."""
        return {
            "ok": self.ok,
            "final": self.trial.final,
            "metrics": {row.pop("model"): row for row in self.metrics.to_dicts()},
            "gates": [_strict(asdict(verdict)) | {"ok": verdict.ok} for verdict in self.gates],
            "counts": self.counts,
            "periods": [_strict(period) for period in self.trial.periods.to_dicts()],
            "provenance": self.trial.provenance,
        }


def evaluate(trial: Trial, gates: Gates, baseline: Path | None = None) -> Backtest:
    return evaluate_rows(Rows.of(trial), gates, baseline)


def evaluate_rows(rows: Rows, gates: Gates, baseline: Path | None) -> Backtest:
    """Score every model and layer, and apply the gates to the final forecast."""
    metrics = score(rows)
    saved = None if baseline is None else SavedRun(baseline, rows)
    return Backtest(metrics, judge(gates, metrics, rows.trial.final, saved), rows)


def _strict(record: dict[str, Any]) -> dict[str, Any]:
    def convert(value: Any) -> Any:
        if isinstance(value, float) and not isfinite(value):
            return None
        return value.isoformat() if hasattr(value, "isoformat") else value

    return {name: convert(value) for name, value in record.items()}
