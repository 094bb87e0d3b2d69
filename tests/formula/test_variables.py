"""Every variable against a plain loop over a dict of what is known."""

from datetime import date, datetime, timedelta
from statistics import fmean

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from tamcli.formula.rows import Rows
from tests.frames import job_of, naive_spec

INPUTS = {
    "x": "known-future",
    "w": {"kind": "known-future", "issued": "w_issued"},
    "p": {"kind": "observed-past", "delay": 2},
}


def ragged(seed):
    rng = np.random.default_rng(seed)
    rows = [
        (s, t, *(None if rng.random() < 0.25 * (seed % 2) else rng.uniform(1, 9) for _ in range(5)))
        for s, first in enumerate((0, 11, 4))
        for t in range(first, 40)
    ]
    return pl.DataFrame(rows, schema=["id", "time", "y", "x", "w", "w_issued", "p"], orient="row")


def visible(frame, column, series, origin):
    """time -> value, as a forecaster at the origin has it."""
    rows = frame.filter(id=series).to_dicts()
    limit = {"y": origin, "p": origin - 2}.get(column, 99)
    values = {r["time"]: r["w_issued" if column == "w" and r["time"] > origin else column] for r in rows}
    return {time: value for time, value in values.items() if value is not None and time <= limit}


def newest(known, time, n=1):
    times = sorted((t for t in known if t <= time), reverse=True)
    return known[times[n - 1]] if len(times) >= n else np.nan


def window(statistic, size, decay=1.0):
    def reference(known, end, origin, time):
        inside = {t: value for t, value in known.items() if end - size < t <= end}
        if not inside:
            return newest(known, end)
        if statistic is fmean:
            return fmean(inside.values(), [decay ** (end - t) for t in inside])
        return statistic(inside.values())

    return reference


def seasonal(known, end, origin, time):
    values = [known[t] for t in sorted(known) if t <= origin and (time - t) % 5 == 0][-3:]
    return fmean(values) if values else np.nan


REFERENCES = {
    "lag({}, 6)": lambda known, end, origin, time: newest(known, time - 6),
    "last({})": lambda known, end, origin, time: newest(known, origin),
    "last({}, 3)": lambda known, end, origin, time: newest(known, origin, 3),
    "mean({}, 7)": window(fmean, 7),
    "mean({}, 1)": window(fmean, 1),
    "min({}, 5)": window(min, 5),
    "max({}, n=2)": window(max, 2),
    "ewm({}, 2)": window(fmean, 16, 0.5**0.5),
    "seasonal({}, 5, 3)": seasonal,
}


@pytest.mark.parametrize("column", ["y", "x", "w", "p"])
@pytest.mark.parametrize("seed", [0, 1])
def test_history_variables_read_what_was_known(column, seed):
    frame = ragged(seed)
    job, panel = job_of(naive_spec(4, {"series": "id", "inputs": INPUTS}), frame)
    rows = job.rows(np.repeat([0, 1, 2], 36), np.tile(np.arange(36), 3))
    known = {(s, o): visible(frame, column, s, o) for s in range(3) for o in range(36)}
    for template, reference in REFERENCES.items():
        expected = [
            reference(known[s, o], {"y": o, "p": o - 2}.get(column, t), o, t)
            for s, o, t in zip(rows.series, rows.origin, rows.time, strict=True)
        ]
        variable = job.scope.parse(template.format(column))
        assert_allclose(variable.read(panel, rows), expected, err_msg=template)
        assert_allclose(variable.read(panel, rows[::97]), expected[::97], err_msg=template)


def test_transforms_apply_inside_or_outside_a_window():
    job, panel = job_of(naive_spec(1), pl.DataFrame({"time": [0, 1, 2], "y": [1.0, 100.0, None]}))
    row = job.rows(np.array([0]), np.array([1]))
    assert job.scope.parse("mean(log(y), 2)").read(panel, row) == pytest.approx(np.log(10))
    assert job.scope.parse("log(mean(y, 2))").read(panel, row) == pytest.approx(np.log(50.5))


def read_all(text, frame, **schema):
    job, panel = job_of(naive_spec(1, schema), frame)
    return job.scope.parse(text).read(panel, Rows(panel.series, panel.times - 1, panel.times))


def zoned_hours(first, last):
    times = pl.datetime_range(first, last, "1h", time_zone="America/New_York", eager=True)
    return pl.DataFrame({"time": times, "y": times.dt.hour() + 100 * times.dt.ordinal_day()})


def test_calendar_variables_use_the_local_clock():
    frame = zoned_hours(datetime(2023, 12, 25), datetime(2024, 3, 15))
    fields = {
        "time_of_day": lambda t: t.hour,
        "day_of_week": lambda t: t.weekday(),
        "day_of_month": lambda t: t.day,
        "day_of_year": lambda t: t.timetuple().tm_yday,
        "month": lambda t: t.month,
    }
    for name, field in fields.items():
        assert read_all(name, frame).tolist() == [field(time) for time in frame["time"]]


@pytest.mark.parametrize("text", ["lag(y, 1d)", "seasonal(y, 1d)"])
def test_a_day_back_is_the_same_clock_time_across_a_change(text):
    frame = zoned_hours(datetime(2024, 3, 8), datetime(2024, 3, 12))
    # 02:00 never came on 10 March, so it is the one hour without a twin.
    ordinary = (frame["time"].dt.hour() != 2).to_numpy() & (np.arange(frame.height) >= 24)
    assert_allclose(read_all(text, frame)[ordinary], frame["y"].to_numpy()[ordinary] - 100)


@pytest.mark.parametrize(
    ("times", "counts"),
    [
        ([date(2024, 4, 30) + timedelta(days=i) for i in range(3)], [0, 1, 0]),
        ([date(2024, 4, 29) + timedelta(weeks=i) for i in range(3)], [1, 2, 0]),
        ([date(2024, month, 1) for month in (4, 5, 6)], [1, 4, 0]),
        ([date(2024, 4, 30), date(2024, 5, 31), date(2024, 6, 30)], [1, 4, 0]),
    ],
)
def test_holiday_counts_those_inside_the_period(times, counts):
    assert read_all("holiday", pl.DataFrame({"time": times, "y": 1.0}), holidays="FR").tolist() == counts
