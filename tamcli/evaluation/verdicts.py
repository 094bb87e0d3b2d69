"""Gates applied to the final forecast."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import polars as pl

from tamcli.evaluation.gates import Gate, Gates, Metric
from tamcli.evaluation.saved_run import SavedRun, ratio_of
from tamcli.evaluation.trial import BASELINE

Status = Literal["passed", "failed", "skipped"]

DEFAULT_BASELINE_GATE = Gate(max_vs_baseline=1.01)
"""Applied to MAE when a saved run is given and no gate mentions it."""
BEYOND_CHANCE = 2.0
"""So many times the limit fails untested: a blow-up confined to one block is never significant."""
_ROUNDING = 1e-9

_WHY_UNDEFINED = {
    "mape": "every actual is zero",
    "wape": "every actual is zero",
    "mase": "no series changed over a season before the first origin",
    "pinball": "there are no quantiles",
    "coverage": "it needs two quantiles",
    "crossing_rate": "it needs two quantiles",
}


@dataclass(frozen=True)
class Verdict:
    """The result of one limit of one gate."""

    metric: str
    rule: str
    """The gate's key: `min`, `max`, `max_vs_naive` or `max_vs_baseline`."""
    limit: float
    value: float | None
    """What was held against the limit: the metric, or for a relative rule its ratio."""
    status: Status
    message: str
    p_value: float | None = None

    @property
    def ok(self) -> bool:
        return self.status != "failed"

    @property
    def name(self) -> str:
        return f"{self.metric} {self.rule} {self.limit:.12g}"


def judge(gates: Gates, metrics: pl.DataFrame, final: str, saved: SavedRun | None) -> list[Verdict]:
    by_model = {row["model"]: row for row in metrics.iter_rows(named=True)}
    ours, naive = by_model[final], by_model.get(BASELINE, {})
    verdicts = [verdict for metric, gate in gates.items() for verdict in _apply(metric, gate, ours, naive, saved)]
    if saved and all(gate.max_vs_baseline is None for gate in gates.values()):
        verdicts += _apply("mae", DEFAULT_BASELINE_GATE, ours, naive, saved)
    if not ours["scored"]:
        message = "no forecast has an actual to be scored against. Check --start, --end and the target"
        verdicts.insert(0, Verdict("scored", "min", 1, 0, "failed", message))
    return verdicts


def _apply(
    metric: Metric,
    gate: Gate,
    ours: Mapping[str, float | None],
    naive: Mapping[str, float | None],
    saved: SavedRun | None,
) -> Iterator[Verdict]:
    value = ours[metric]
    for rule, limit in gate.model_dump(exclude={"significance"}, exclude_none=True).items():
        if value is None:
            reason = "some forecasts are not finite" if ours["mae"] is None else _WHY_UNDEFINED.get(metric, "too large")
            message = f"{metric} is undefined: {reason if ours['scored'] else 'nothing was scored'}"
            yield Verdict(metric, rule, limit, None, "failed", message)
        elif rule == "max_vs_baseline":
            yield _against_saved_run(metric, limit, gate.significance, saved)
        elif rule == "max_vs_naive":
            yield _against_naive(metric, limit, value, naive.get(metric))
        else:
            passed = _at_most(limit, value) if rule == "min" else _at_most(value, limit)
            side = "below" if rule == "min" else "above"
            message = f"{metric} is {_beside(value, limit)}" + ("" if passed else f", {side} {limit:.12g}")
            yield Verdict(metric, rule, limit, value, _status(passed), message)


def _against_naive(metric: Metric, limit: float, value: float, naive: float | None) -> Verdict:
    if naive is None:
        message = f"{metric} is undefined for {BASELINE}. Use max or max_vs_baseline"
        return Verdict(metric, "max_vs_naive", limit, None, "failed", message)
    ratio = ratio_of(value, naive)
    message = f"{metric} is {_beside(ratio, limit)} times that of {BASELINE}"
    return Verdict(metric, "max_vs_naive", limit, ratio, _status(_at_most(ratio, limit)), message)


def _against_saved_run(metric: Metric, limit: float, significance: float, saved: SavedRun | None) -> Verdict:
    rule = "max_vs_baseline"
    if saved is None:
        return Verdict(metric, rule, limit, None, "skipped", "no saved run was given with --baseline")
    found = saved.compare(metric, limit)
    if found.ratio is None:
        message = (
            f"{metric} is undefined for the saved run. Save one with the same quantiles"
            if found.rows
            else "the saved run has none of these rows. Run both with the same --start and --stride"
        )
        return Verdict(metric, rule, limit, None, "failed", message)
    message = f"{metric} is {_beside(found.ratio, limit)} times the saved run's on {found.rows:,} shared rows"
    if _at_most(found.ratio, limit):
        passed = True
    elif found.ratio > BEYOND_CHANCE * limit:
        passed, message = False, f"{message}, far beyond the limit"
    elif found.p_value is None:
        passed, message = False, f"{message}; too few origins to rule out chance, so the ratio decides"
    else:
        passed = found.p_value >= significance
        message += f", which {'may be' if passed else 'is more than'} chance (p = {found.p_value:.2g})"
    return Verdict(metric, rule, limit, found.ratio, _status(passed), message, found.p_value)


def _at_most(value: float, limit: float) -> bool:
    return value <= limit + _ROUNDING * abs(limit)


def _status(passed: bool) -> Status:
    return "passed" if passed else "failed"


def _beside(value: float, limit: float) -> str:
    """The value with enough digits to tell it from the limit."""
    texts = (f"{value:.{digits}g}" for digits in range(4, 12))
    return next((text for text in texts if float(text) != limit and "e+" not in text), f"{value:.12g}")
