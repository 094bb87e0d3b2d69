from collections import Counter
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from tests.frames import job_of, naive_spec

HOURS = pl.DataFrame(
    {"time": pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 3, 5), "1h", eager=True), "y": 1.0}
)
DAYS = pl.DataFrame({"time": pl.date_range(date(2024, 1, 1), date(2024, 6, 5), eager=True), "y": 1.0})


@pytest.mark.parametrize(
    ("frame", "timing", "last_two"),
    [
        (HOURS, {"every": "1d"}, ["2024-03-03 23:00", "2024-03-04 23:00"]),
        (HOURS, {"every": 24}, ["2024-03-03 23:00", "2024-03-04 23:00"]),
        (HOURS, {"every": "1d", "at": "9:30"}, ["2024-03-03 09:00", "2024-03-04 09:00"]),
        (HOURS, {"every": "6h"}, ["2024-03-04 17:00", "2024-03-04 23:00"]),
        (HOURS, {"every": "1w", "at": "12:00"}, ["2024-02-25 12:00", "2024-03-03 12:00"]),
        (HOURS, {"every": "1mo"}, ["2024-01-31 23:00", "2024-02-29 23:00"]),
        (DAYS, {"every": "1w"}, ["2024-05-26", "2024-06-02"]),
        (DAYS, {"every": "1q"}, ["2023-12-31", "2024-03-31"]),
        (DAYS, {}, ["2024-06-04", "2024-06-05"]),
    ],
)
def test_origins_fall_at_the_end_of_each_period(frame, timing, last_two):
    job, panel = job_of(naive_spec(**timing), frame)
    assert [panel.grid.label(origin) for origin in job.origins(panel.first[0], panel.last[0])[-2:]] == last_two


def test_a_month_ahead_has_as_many_steps_as_the_month_has_days():
    job, panel = job_of(naive_spec("1mo", every="1mo"), DAYS)
    origins = job.origins(panel.first[0], panel.last[0])[-5:]
    assert list(Counter(job.rows(0 * origins, origins).origin.tolist()).values()) == [29, 31, 30, 31, 30]


@pytest.mark.parametrize(
    "timing", [{"horizon": 5}, {"horizon": 36, "every": "1d", "gap": 3}, {"horizon": 4, "every": "1d"}]
)
def test_training_rows_are_the_forecasts_that_the_schedule_would_make(timing):
    job, panel = job_of(naive_spec(**timing), HOURS.head(200))
    gap, first, last = timing.get("gap", 0), panel.first[0], panel.last[0]
    origins = [o for o in range(first - 99, last) if "every" not in timing or o % 24 == 23]
    wanted = {
        (o, o + gap + h) for o in origins for h in range(1, timing["horizon"] + 1) if first <= o + gap + h <= last
    }

    def pairs(per_target):
        rows = job.training_rows(panel, per_target)
        return list(zip(rows.origin.tolist(), rows.time.tolist(), strict=True))

    assert sorted(pairs(99)) == sorted(wanted)
    assert pairs(None) == [(max(o for o, t in wanted if t == time), time) for time in sorted({t for _, t in wanted})]
    assert set(pairs(1)) <= wanted
    assert len(pairs(1)) == len(pairs(None))


def test_above_the_budget_every_step_gets_a_fair_share_of_rows():
    job, panel = job_of(naive_spec(12), HOURS)
    per_target = job.origins_per_target(panel, budget=3 * HOURS.height)
    counts = np.bincount(job.training_rows(panel, per_target).step)[1:]
    assert per_target == 2
    assert counts == pytest.approx(np.full(12, 2 * HOURS.height / 12), rel=0.2)
