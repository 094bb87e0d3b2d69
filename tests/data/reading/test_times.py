from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

DAYS = [date(2023, 12, 20) + timedelta(days=n) for n in range(45)]
HOURS = [datetime(2024, 2, 12) + timedelta(minutes=30 * n) for n in range(120)]
MONTHS = [date(2021 + n // 12, n % 12 + 1, 1) for n in range(30)]


def table(*times):
    return "t;y\n" + "".join(f"{cell};1\n" for cell in times)


@pytest.mark.parametrize(
    ("truth", "pattern"),
    [
        *((DAYS, p) for p in ["%F", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y"]),
        *((DAYS, p) for p in ["%d %B %Y", "%b %d, %Y", "%A, %B %d, %Y", "%d%b%Y", "%Y年%m月%d日", " %F ", "%y-%m-%d"]),
        *((HOURS, p) for p in ["%FT%T", "%F %H:%M", "%F %T.000", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p"]),
        *((HOURS, p) for p in ["%Y%m%d%H%M", "%d.%m.%Y %Hh%M", "%F - %H:%M", "%b %d, %Y %I:%M%p"]),
        *((MONTHS, p) for p in ["%Y-%m", "%m/%Y", "%b %Y", "%b-%y", "%YM%m", "%Y%m", "%d/%m/%Y", "%m/%d/%Y"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_usual_spellings_give_the_times_that_were_written(read, truth, pattern):
    assert read(table(*(moment.strftime(pattern) for moment in truth)))["t"].to_list() == truth


@pytest.mark.parametrize(
    ("cell", "truth"),
    [
        ("2024Q3", date(2024, 7, 1)),
        ("Q4 2024", date(2024, 10, 1)),
        ("2021-W01", date.fromisocalendar(2021, 1, 1)),
        ("1er février 2024", date(2024, 2, 1)),
        ("3. März 2024", date(2024, 3, 3)),
        ("5 de enero de 2024", date(2024, 1, 5)),
        ("August 2nd, 2024", date(2024, 8, 2)),
        ("01.02.2024", date(2024, 2, 1)),
        ("2024-01-31 24:00", datetime(2024, 2, 1)),
        ("31.12.2023 23:00 - 01.01.2024 00:00", datetime(2023, 12, 31, 23)),
        ("2024-03-01 10:00 - 10:15", datetime(2024, 3, 1, 10)),
        ("2024-03-04 to 2024-03-10", date(2024, 3, 4)),
        ("2024-03-01T10:00Z/2024-03-01T11:00Z", datetime(2024, 3, 1, 10, tzinfo=UTC)),
        ("2024-03-01 10:00:00 UTC", datetime(2024, 3, 1, 10, tzinfo=UTC)),
        ("13/03/2024 10:00 +0530", datetime(2024, 3, 13, 4, 30, tzinfo=UTC)),
        ("2024-03-01 10:00:00-05", datetime(2024, 3, 1, 15, tzinfo=UTC)),
        ("1999", 1999),
        ("-3.0", -3),
    ],
)
def test_periods_and_intervals_stand_for_their_start(read, cell, truth):
    assert read(table(cell))["t"].to_list() == [truth]


def test_an_ambiguous_date_names_the_line_and_the_key_that_settles_it(read, refusal):
    text = table("01/01/2024", "02/01/2024", "03/01/2024", "04/01/2024")
    problem = refusal(text)
    assert problem.code == "ambiguous-time"
    assert "schema.time_format" in problem.message
    assert problem.samples[0] == "line 3: '02/01/2024'"
    assert read(text, time_format="day-first")["t"][1] == date(2024, 1, 2)
    assert read(text, time_format="month-first")["t"][1] == date(2024, 2, 1)
    assert read(text, time_format="%m/%d/%Y")["t"][1] == date(2024, 2, 1)


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["13/01/2024", "01/14/2024"], {}),
        (["2024-02-28", "2024-02-30"], {}),
        (["2024-02-28", "soon"], {}),
        (["2024-02-28", "24-02-29x"], {}),
        (["2024-02-28 10:00", "2024-02-28 25:00"], {}),
        (["2024-02-28 10:00Z", "2024-02-28 11:00"], {}),
        (["2024-02-28 00:00-01:00", "2024-02-28 22:00-23:00"], {}),
        (["01/02/2024", "02/02/24"], {"time_format": "%d/%m/%Y"}),
        (["1", "2.5"], {}),
        (["20240228", "20240230"], {}),
    ],
)
def test_one_bad_time_is_reported_and_never_guessed(refusal, cells, keys):
    problem = refusal(table(*cells), **keys)
    assert (problem.code, problem.count) == ("bad-time", 1)


def test_an_empty_time_is_a_problem_in_files_and_frames(refusal):
    assert refusal(table("2024-01-01", "", "2024-01-03")).samples == ("line 3: empty",)
    assert refusal(pl.DataFrame({"t": [1, None], "y": [1, 2]})).samples == ("row 2: empty",)


def test_offsets_tell_the_repeated_autumn_hour_apart(read):
    text = table("2024-10-27T02:00:00+02:00", "2024-10-27T02:00:00+01:00")
    truth = [datetime(2024, 10, 27, hour, tzinfo=UTC) for hour in (0, 1)]
    assert read(text)["t"].to_list() == truth
    local = read(text, timezone="Europe/Paris")["t"]
    assert local.dtype == pl.Datetime("us", "Europe/Paris")
    assert [moment.timestamp() for moment in local] == [moment.timestamp() for moment in truth]


@pytest.mark.parametrize(
    ("cell", "way", "truth"),
    [
        ("45292", "excel", date(2024, 1, 1)),
        ("45292.0416666667", "excel", datetime(2024, 1, 1, 1)),
        ("1704067200", "unix", datetime(2024, 1, 1, tzinfo=UTC)),
        ("1704067200000", "unix-ms", datetime(2024, 1, 1, tzinfo=UTC)),
        ("45292", "steps", 45292),
    ],
)
def test_counts_that_may_be_dates_need_a_time_format(read, refusal, cell, way, truth):
    assert way in refusal(table(cell)).message
    assert read(table(cell), time_format=way)["t"].to_list() == [truth]


@pytest.mark.parametrize(
    ("header", "row", "keys", "truth"),
    [
        ("date,clock", "13/01/2024,7:45 PM", {}, datetime(2024, 1, 13, 19, 45)),
        ("date,clock", "2024-01-13,07:45 - 08:00", {}, datetime(2024, 1, 13, 7, 45)),
        ("date,hour", "2024-01-13,24", {}, datetime(2024, 1, 14)),
        ("date,hour,minute", "2024-01-13,7,5", {}, datetime(2024, 1, 13, 7, 5)),
        ("year,month", "2024,2", {}, date(2024, 2, 1)),
        ("year,month", "2024,Feb", {}, date(2024, 2, 1)),
        ("year,quarter", "2024,2", {}, date(2024, 4, 1)),
        ("year,week", "2024,2", {}, date(2024, 1, 8)),
        ("year,month,day,hour", "2024,2,3,4", {}, datetime(2024, 2, 3, 4)),
        ("date,hour", "01/02/2024,4", {"time_format": "%d/%m/%Y"}, datetime(2024, 2, 1, 4)),
        ("date,clock", "01/02/2024,0430", {"time_format": "%d/%m/%Y %H%M"}, datetime(2024, 2, 1, 4, 30)),
    ],
)
def test_several_columns_become_one_time(read, header, row, keys, truth):
    names = header.split(",")
    assert read(f"{header},y\n{row},1\n", time=names, **keys).to_dicts() == [{names[0]: truth, "y": 1}]


@pytest.mark.parametrize("clock", [time(5), timedelta(hours=5), 5, 5.0, "05:00"])
def test_a_typed_date_takes_any_typed_clock(read, clock):
    frame = pl.DataFrame({"t": [date(2024, 1, 1)], "clock": [clock], "y": [1]})
    assert read(frame, time=["t", "clock"])["t"].to_list() == [datetime(2024, 1, 1, 5)]


def test_a_typed_time_keeps_its_type(read):
    times = pl.Series([datetime(2024, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo"))]).dt.cast_time_unit("ns")
    frame = pl.DataFrame({"t": times, "y": [1]})
    assert read(frame, timezone="Europe/Paris", time_format="%d/%m/%Y").schema == frame.schema


@pytest.mark.parametrize("pattern", ["%", "%Q", "%H:%M", "%d"])
def test_a_useless_pattern_is_a_problem(refusal, pattern):
    assert "schema.time_format" in refusal(table("2024-01-01"), time_format=pattern).message
