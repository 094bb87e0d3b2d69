"""A suite's tasks, and a scorer that owes nothing to tam, since it also runs in the peers' environments."""

import json
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

LEVELS = np.array([0.1, 0.5, 0.9])
ROLES = ("series", "known_future", "observed_past", "static")


def read_tasks(suite, data, names):
    settings = json.loads((suite / "tasks.json").read_text())
    return {
        name: Task(settings[name], data / f"{settings[name].get('file', name)}.parquet") for name in names or settings
    }


class Task:
    """Its columns as (series, time) arrays, NaN where there is no row. `starts` are the first steps of the windows."""

    def __init__(self, settings, path):
        self.__dict__.update(settings)
        self.frame = pl.read_parquet(path, columns=[self.time, self.target, *(c for r in ROLES for c in settings[r])])
        column = self.frame[self.time]
        every_step = pl.date_range if column.dtype == pl.Date else pl.datetime_range
        times = every_step(column.min(), column.max(), self.frequency, eager=True).cast(column.dtype)
        self.times = times.filter(times.dt.date() <= date.fromisoformat(self.end))
        self.first = (self.times.dt.date() < date.fromisoformat(self.start)).sum()
        self.starts = range(self.first, len(self.times), self.stride)
        self.keys = self.frame.select(*self.series, _all=pl.lit(True)).unique().sort(pl.all()).with_row_index("_row")

    @property
    def history(self):
        return self.frame.filter(pl.col(self.time) < self.times[self.first])

    @cached_property
    def y(self):
        return self.array(self.target)

    def array(self, column, frame=None):
        frame = self.frame if frame is None else frame
        rows = (
            frame.cast({name: self.frame.schema[name] for name in (*self.series, self.time)})
            .with_columns(_all=True)
            .join(self.keys, on=[*self.series, "_all"])
            .join(self.times.alias(self.time).to_frame().with_row_index("_step"), on=self.time)
        )
        values = np.full((self.keys.height, len(self.times)), np.nan)
        values[rows["_row"], rows["_step"]] = rows[column].cast(pl.Float64)
        return values

    def score(self, quantiles):
        """Of (series, time, level) forecasts. Each series counts alike, and a missing forecast makes the score NaN."""
        past, age = self.y[:, : self.first], np.arange(len(self.times)) - self.first
        change = np.ma.masked_invalid(abs(past[:, self.season :] - past[:, : -self.season])).mean(1).filled(0)
        due = (age >= 0) & (age % self.stride < self.horizon) & ~np.isnan(self.y) & (change > 0)[:, None]
        series = np.nonzero(due)[0]
        weight = 1 / (due.sum(1)[series] * due.any(1).sum())
        error = (self.y[due][:, None] - quantiles[due]) / change[series, None]
        return {
            "mase": weight @ abs(error[:, 1]),
            "sql": weight @ (2 * np.maximum(LEVELS * error, (LEVELS - 1) * error).mean(1)),
            "coverage": weight @ ((error[:, 0] >= 0) & (error[:, 2] <= 0)),
        }
