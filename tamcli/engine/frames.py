"""Arrays as the frames that users get."""

from collections.abc import Sequence

import polars as pl

from tamcli.data.arrays import Array, pick
from tamcli.data.panel import Panel
from tamcli.formula.rows import Rows
from tamcli.models.forecast import Forecast, Status

_LABELS = pl.repeat("", max(Status) + 1, eager=True).alias("status").scatter(list(Status), [s.label for s in Status])


def key_columns(panel: Panel, series: Array) -> list[pl.Series]:
    return [column.gather(series) for column in panel.keys]


def time_column(panel: Panel, time: Array, name: str | None = None) -> pl.Series:
    return panel.grid.column(time, panel.time_type).alias(name or panel.schema.time_name)


def row_columns(panel: Panel, rows: Rows) -> list[pl.Series]:
    times = [time_column(panel, rows.origin, "origin"), time_column(panel, rows.time), pl.Series("step", rows.step)]
    return [*key_columns(panel, rows.series), *times]


def forecast_columns(forecast: Forecast, some: Array | slice, levels: Sequence[float]) -> list[pl.Series]:
    """With null quantiles where the forecast has none."""
    point = pl.Series("forecast", forecast.point[some])
    quantiles = [
        (point.clear(len(point)) if forecast.quantiles is None else pl.Series(forecast.quantiles[some, i])).alias(
            f"q{level}"
        )
        for i, level in enumerate(levels)
    ]
    return [point, *quantiles, _LABELS.gather(forecast.status[some])]


def actual_column(panel: Panel, rows: Rows) -> pl.Series:
    inside = rows.time >= panel.first[rows.series]
    return pl.Series("actual", pick(panel.target, panel.position(rows.series, rows.time), inside), nan_to_null=True)


def history_frame(panel: Panel) -> pl.DataFrame:
    """The keys, the time, the target and the inputs, at every step of every series."""
    series = panel.series
    columns = [*key_columns(panel, series), time_column(panel, panel.times)]
    for name in (panel.schema.target_name, *(name for name in panel.schema.inputs if name not in panel.keys)):
        values = pl.Series(
            name, panel.columns[name] if name in panel.columns else panel.statics[name][series], nan_to_null=True
        )
        columns.append(
            pl.Series(name, panel.levels[name], pl.String).gather(values.cast(pl.UInt32))
            if name in panel.levels
            else values
        )
    return pl.DataFrame(columns)
