from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import tamcli
from tests.frames import naive_spec, panel_of

PARIS = ZoneInfo("Europe/Paris")


def series(times):
    return pl.DataFrame({"time": times, "y": range(len(times))})


def next_times(times, horizon=3, schema=(), **more):
    frame = series(times)
    return tamcli.predict(tamcli.fit(naive_spec(horizon, schema, **more), frame), frame)["time"].to_list()


def months(day, step=1, count=24, first=0):
    starts = [date(2022 + (first + i * step) // 12, (first + i * step) % 12 + 1, 1) for i in range(count)]
    ends = [(start + timedelta(days=31)).replace(day=1) - timedelta(days=1) for start in starts]
    return [end.replace(day=min(day, end.day)) for end in ends]


def every(first, step, count=30):
    return [first + i * step for i in range(count)]


WEEKDAYS = [d for d in every(date(2024, 1, 1), timedelta(days=1), 33) if d.weekday() < 5 and d != date(2024, 1, 15)]


@pytest.mark.parametrize(
    ("times", "frequency", "following"),
    [
        (months(1), "1mo", [date(2024, 1, 1), date(2024, 2, 1), date(2024, 3, 1)]),
        (months(30), "1mo", [date(2024, 1, 30), date(2024, 2, 29), date(2024, 3, 30)]),
        (months(31), "1mo", [date(2024, 1, 31), date(2024, 2, 29), date(2024, 3, 31)]),
        (months(31, 3, 8, 2), "1q", [date(2024, 3, 31), date(2024, 6, 30), date(2024, 9, 30)]),
        (months(1, 3, 8, 1), "1q", [date(2024, 2, 1), date(2024, 5, 1), date(2024, 8, 1)]),
        (months(1, 12, 6, 6), "1y", [date(2028, 7, 1), date(2029, 7, 1), date(2030, 7, 1)]),
        (every(date(2024, 1, 4), timedelta(weeks=1), 9), "1w", [date(2024, 3, d) for d in (7, 14, 21)]),
        (every(date(2024, 1, 4), timedelta(weeks=4), 9), "4w", every(date(2024, 9, 12), timedelta(weeks=4), 3)),
        (WEEKDAYS, "1bd", [date(2024, 2, d) for d in (5, 6, 7)]),
        (
            every(datetime(2024, 1, 1, 6), timedelta(days=1)),
            "1d",
            every(datetime(2024, 1, 31, 6), timedelta(days=1), 3),
        ),
        (
            every(datetime(1960, 1, 1, 0, 5), timedelta(minutes=15), 8),
            "15m",
            [datetime(1960, 1, 1, 2, m) for m in (5, 20, 35)],
        ),
        (list(range(-10, 40, 5)), "5", [40, 45, 50]),
    ],
)
def test_the_frequency_and_its_anchor_come_from_the_data(times, frequency, following):
    assert str(panel_of(series(times)).grid.frequency) == frequency
    assert next_times(times) == following


def test_a_closed_trading_day_is_a_missing_target():
    target = panel_of(series(WEEKDAYS)).target
    assert len(target) == 25
    assert [i for i, value in enumerate(target) if value != value] == [10]


def paris_hours(first, last):
    start, stop = (datetime(*day, tzinfo=PARIS).astimezone(UTC) for day in (first, last))
    return [time.astimezone(PARIS) for time in every(start, timedelta(hours=1), (stop - start) // timedelta(hours=1))]


@pytest.mark.parametrize(
    ("first", "last", "hours"), [((2024, 3, 1), (2024, 3, 31), 23), ((2024, 10, 1), (2024, 10, 27), 25)]
)
@pytest.mark.parametrize("naive", [False, True])
def test_a_day_ahead_follows_the_local_clock(first, last, hours, naive):
    times = [time.replace(tzinfo=None) if naive else time for time in paris_hours(first, last)]
    forecast = next_times(times, "1d", {"timezone": "Europe/Paris"} if naive else {}, every="1d")
    assert len(forecast) == hours
    assert [forecast[0].hour, forecast[-1].hour, forecast[-1].day] == [0, 23, last[2]]
    assert (forecast[0].tzinfo is None) == naive


@pytest.mark.parametrize("descending", [False, True])
def test_a_repeated_hour_is_resolved_by_order_given_a_zone(descending):
    frame = series([time.replace(tzinfo=None) for time in paris_hours((2024, 10, 26), (2024, 10, 29))])
    frame = frame.reverse() if descending else frame
    assert panel_of(frame, timezone="Europe/Paris").target.tolist() == list(range(73))
    with pytest.raises(tamcli.DataError, match=r"(?s)schema.timezone.*schema.duplicates.*2024-10-27 02:00"):
        panel_of(frame)


def test_an_hour_that_never_happened_is_refused_unless_it_is_empty():
    frame = series(every(datetime(2024, 3, 30), timedelta(hours=1), 48))
    with pytest.raises(tamcli.DataError, match=r"(?s)never happened.*2024-03-31 02:00"):
        panel_of(frame, timezone="Europe/Paris")
    assert (
        len(panel_of(frame.with_columns(y=pl.when(pl.col("y") != 26).then("y")), timezone="Europe/Paris").target) == 47
    )


def test_local_midnights_are_daily_across_a_clock_change():
    times = [datetime(2024, 3, day, tzinfo=PARIS) for day in range(10, 32)]
    assert next_times(times) == [datetime(2024, 4, day, tzinfo=PARIS) for day in (1, 2, 3)]


def test_utc_data_keeps_its_zone_while_days_end_locally():
    times = every(datetime(2024, 6, 1, tzinfo=UTC), timedelta(hours=1), 24 * 9)
    forecast = next_times(times, 2, {"timezone": "Europe/Paris"}, every="1d")
    assert [str(time) for time in forecast] == ["2024-06-09 22:00:00+00:00", "2024-06-09 23:00:00+00:00"]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (
            [*every(datetime(2024, 1, 1), timedelta(hours=1)), datetime(2024, 1, 1, 10, 7)],
            r"(?s)not on the grid.*10:07",
        ),
        ([*every(date(2024, 1, 1), timedelta(days=1)), date(2204, 1, 5)], r"(?s)from all the others.*2204-01-05"),
        ([date(2024, 1, 1)], "One time alone"),
        ([*range(3), *range(10**12, 10**12 + 3)], "the limit is 200 steps a row"),
    ],
)
def test_times_that_fit_no_grid_are_named(times, message):
    with pytest.raises(tamcli.DataError, match=message):
        panel_of(series(times))


def test_series_whose_weeks_start_on_different_days_are_not_taken_for_daily():
    parts = [series(every(date(2024, 1, d), timedelta(weeks=1))).with_columns(id=d) for d in (1, 2, 3)]
    with pytest.raises(tamcli.DataError, match="out of step"):
        panel_of(pl.concat(parts), series="id")
