"""One task of the accuracy suite as (series, time) arrays, split and scored alike for every TFT."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

LEVELS = [0.1, 0.5, 0.9]
BATCH = 64


@dataclass(frozen=True)
class Shape:
    lookback: int
    hidden: int
    calendar: tuple[str, ...]
    validation_windows: int
    heads: int = 4


SHAPES = {
    "bike_sharing": Shape(168, 64, ("time_of_day", "day_of_week"), 60),
    "power_prices": Shape(168, 64, ("time_of_day", "day_of_week"), 60),
    "orange_juice": Shape(24, 64, ("month",), 1),
    "tourism": Shape(36, 32, ("month",), 1),
}
CALENDAR = {
    "time_of_day": lambda times: times.dt.hour(),
    "day_of_week": lambda times: times.dt.weekday(),
    "month": lambda times: times.dt.month(),
}


class Problem:
    """`valid` and `test` hold the first forecast position of each window; training ends before `valid`.

    Prediction is timed on `timed`: at least 400 windows, a horizon apart.
    """

    def __init__(self, name: str, tasks: Path, folder: Path, drop: tuple[str, ...] = ()) -> None:
        self.task = task = json.loads(tasks.read_text())[name]
        self.shape, self.horizon = SHAPES.get(name, Shape(0, 0, (), 1)), task["horizon"]
        self.inputs = [column for column in task["known_future"] if column not in drop]
        time, keys = task["time"], ["one", *task["series"]]
        end = datetime.fromisoformat(task["end"]) + timedelta(days=1)
        self.frame = pl.read_parquet(folder / f"{task.get('file', name)}.parquet")
        self.frame = self.frame.filter(pl.col(time).cast(pl.Datetime) < end)
        stamps = self.frame[time].cast(pl.Datetime)
        self.times = pl.datetime_range(stamps.min(), stamps.max(), task["frequency"], eager=True)
        rows = self.frame.with_columns(one=1, position=self.times.search_sorted(stamps))
        rows = rows.with_columns(row=pl.struct(keys).rank("dense") - 1)
        self.keys = rows.unique("row").sort("row")

        def table(column: str) -> np.ndarray:
            values = np.full((self.keys.height, len(self.times)), np.nan)
            values[rows["row"].to_numpy(), rows["position"].to_numpy()] = rows[column].to_numpy()
            return values

        self.y = table(task["target"])
        self.future = {column: table(column) for column in self.inputs} | {
            field: np.tile(CALENDAR[field](self.times).to_numpy(), (len(self.y), 1)).astype(float)
            for field in self.shape.calendar
        }
        first = int((self.times < datetime.fromisoformat(task["start"])).sum())
        self.test = np.arange(first, len(self.times), task["stride"])
        self.valid = first - self.horizon * np.arange(self.shape.validation_windows, 0, -1)
        self.timed = first - self.horizon * np.arange(-(-400 // len(self.y)), 0, -1)
        season = task["season"]
        self.scale = np.nanmean(np.abs(self.y[:, season:first] - self.y[:, : first - season]), axis=1)
        self.scale[self.scale == 0] = np.nan
        self.floor = 0 if np.nanmin(self.y[:, :first]) >= 0 else -np.inf

    @property
    def schema(self) -> dict:
        """As a tam spec states it."""
        kinds = {
            "known-future": self.inputs,
            "observed-past": self.task["observed_past"],
            "static": self.task["static"],
        }
        inputs = {column: kind for kind, columns in kinds.items() for column in columns}
        return {name: self.task[name] for name in ("time", "target", "series")} | {"inputs": inputs}

    def scores(self, starts: np.ndarray, quantiles: np.ndarray) -> dict[str, float]:
        """MASE of the median and scaled pinball loss of (series, window, step, level) forecasts, mean over series."""
        actual = self.y[:, starts[:, None] + np.arange(self.horizon)]
        if (np.isfinite(actual) & np.isnan(quantiles[..., 1]) & np.isfinite(self.scale)[:, None, None]).any():
            raise SystemExit("Some known targets have no forecast.")
        errors = (actual[..., None] - np.maximum(quantiles, self.floor)) / self.scale[:, None, None, None]
        errors = errors[np.isfinite(errors).any((1, 2, 3))]
        pinball = np.maximum(errors * LEVELS, errors * (np.array(LEVELS) - 1))
        return {
            "mase": float(np.nanmean(np.abs(errors[..., 1]), axis=(1, 2)).mean()),
            "loss": float(2 * np.nanmean(pinball, axis=(1, 2, 3)).mean()),
        }
