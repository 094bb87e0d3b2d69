"""A backtest's words and tables, the same in the terminal, Markdown and HTML. Nothing here is escaped yet."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from tamcli.evaluation.backtest import Backtest
from tamcli.evaluation.diagnostics import by_series, by_step, calibration
from tamcli.evaluation.trial import BASELINE
from tamcli.report.numbers import counted, moment, numbers, percent

WORST_SERIES = 5
STEP_RANGES = 8

_HEADINGS = {"mape": "MAPE%", "wape": "WAPE%", "mae": "MAE", "rmse": "RMSE", "mase": "MASE", "crossing_rate": "crossed"}


@dataclass(frozen=True)
class Table:
    """Columns of text by heading. The first names the rows; the others hold numbers."""

    columns: dict[str, list[str]]
    marked: int | None = None
    """The row to draw attention to."""
    bars: list[float | None] = field(default_factory=list)
    """For each row, the length of a bar to draw beside it, from 0 to 1."""

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))


def title(result: Backtest) -> str:
    return f"Backtest of {result.trial.target}"


def extent(result: Backtest) -> str:
    counts, final = result.counts, result.rows.frame(result.trial.final)
    if not counts["rows"]:
        return "No forecasts were made"
    first, last = final.select(first=pl.col("time").min(), last=pl.col("time").max()).collect(engine="streaming").row(0)
    sizes = f"{counted(counts['series'], 'series')}, {counted(counts['origins'], 'origin')}"
    return f"{sizes}, {counted(counts['scored'], 'row')} from {moment(first)} to {moment(last)}"


def outcome(result: Backtest) -> str:
    statuses = [verdict.status for verdict in result.gates]
    found = [f"{statuses.count(status)} {status}" for status in ("failed", "passed", "skipped") if status in statuses]
    return f"Gates: {', '.join(found) or 'none set'}"


def notes(result: Backtest) -> list[str]:
    """What was left out or repaired."""
    wording = {
        "missing_actuals": ("row", "not scored: no actual"),
        "skipped": ("row", "skipped: a known-future input is missing"),
        "zero_actuals": ("zero actual", "left out of MAPE"),
        "unscaled_series": ("constant or short series", "left out of MASE"),
        "fallbacks": ("row", "forecast by a fallback: see the status column"),
        "crossings": ("row", "had crossed quantiles, which were sorted"),
    }
    counts = result.counts
    return [f"{counted(counts[name], noun)} {rest}." for name, (noun, rest) in wording.items() if counts[name]]


def interval(levels: Sequence[float]) -> str:
    """The name of the outermost pair of quantiles."""
    return f"{100 * (levels[-1] - levels[0]):.4g}% interval"


def ranked(result: Backtest) -> pl.DataFrame:
    """The metrics from the lowest MAE; the final forecast leads those that it only calibrates."""
    mae = pl.col("mae").round_sig_figs(10)
    return result.metrics.sort(mae, pl.col("model") != result.trial.final, nulls_last=True, maintain_order=True)


def ranking(result: Backtest, metrics: Sequence[str]) -> Table:
    table = ranked(result)
    models = table["model"].to_list()
    return Table({"model": models} | _cells(table, metrics), models.index(result.trial.final), table["skill"].to_list())


def steps(result: Backtest) -> Table:
    table = by_step(result.rows, result.trial.final, STEP_RANGES)
    if BASELINE in result.rows.models:
        table = table.with_columns(skill=1 - pl.col("mae") / by_step(result.rows, BASELINE, STEP_RANGES)["mae"])
    names = [str(first) if first == last else f"{first}-{last}" for first, last in table["first", "last"].rows()]
    bars = table.select(pl.col("mae") / pl.col("mae").max()).to_series().fill_nan(None).to_list()
    return Table({"step": names} | _cells(table, ["skill", "bias", "coverage", "mae"]), bars=bars)


def quantiles(result: Backtest) -> Table:
    table = calibration(result.rows, result.trial.final)
    shares = [
        percent(up_to) if up_to - below < 0.005 else f"{percent(below)} to {percent(up_to)}"
        for _, below, up_to in table.rows()
    ]
    levels = table["level"].to_list()
    return Table({"quantile": [f"q{q}" for q in levels], "expected": list(map(percent, levels)), "found": shares})


def worst_series(result: Backtest, count: int = WORST_SERIES) -> Table:
    table = by_series(result.rows, result.sums).head(count)
    names = [result.rows.label(series) for series in table["series"]]
    return Table({"series": names} | _cells(table, ["mase", "mae", "wape", "skill", "coverage"]))


def _cells(table: pl.DataFrame, metrics: Sequence[str]) -> dict[str, list[str]]:
    """The metrics that are defined for any row, as text."""

    def texts(values: pl.Series) -> list[str]:
        if values.name in ("skill", "coverage", "crossing_rate"):
            return [percent(value, signed=values.name == "skill") for value in values]
        return numbers(values, signed=True, like=table["mae"]) if values.name == "bias" else numbers(values)

    present = [table[name] for name in metrics if name in table.columns and table[name].count()]
    return {_HEADINGS.get(values.name, values.name): texts(values) for values in present}
