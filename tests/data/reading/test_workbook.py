import io
from datetime import date, datetime, time

import pytest
import xlsxwriter

from tamcli.data.reading import workbook


def book(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm"}) as writer:
        for name, rows in sheets.items():
            sheet = writer.add_worksheet(name)
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


def test_numbers_keep_every_digit_and_dates_have_no_midnight(read):
    rows = [(date(2024, 1, day), value) for day, value in enumerate([1 / 3, 1.5e-12, -1.234, 7], 1)]
    assert read(book(a=[["Title"], [], ["t", "y"], [None, "kg"], *rows, ["Total", 9]])).rows() == rows


def test_dates_and_times_of_day_combine_and_drift_is_rounded(read):
    data = book(a=[["t", "clock", "y"], [date(2024, 1, 1), time(1, 30), 1]])
    assert read(data, time=["t", "clock"])["t"][0] == datetime(2024, 1, 1, 1, 30)
    assert read(book(a=[["t", "y"], [datetime(2024, 1, 1, 0, 59, 59, 995_000), 1]]))["t"][0] == datetime(2024, 1, 1, 1)


def test_late_text_among_numbers_is_reported_with_its_row(refusal):
    data = book(a=[[], ["t", "y"], *([step, 1] for step in range(1100)), [1100, "broken"]])
    assert refusal(data).samples == ("line 1103: 'broken'",)


def test_only_numbers_kept_as_text_can_be_ambiguous(read, refusal):
    data = book(a=[["t", "y", "x"], [1, "1.234", 1.234]])
    keys = {"inputs": {"x": "known-future"}}
    assert refusal(data, **keys).message.startswith("'y' is ambiguous")
    assert read(data, decimal=",", **keys).rows() == [(1, 1234, 1.234)]


def test_ids_are_text(read):
    data = book(a=[["id", "t", "y"], ["007", 1, 1], [7, 1, 1]])
    assert read(data, series="id")["id"].to_list() == ["007", "7"]


def test_the_sheet_is_the_one_that_fits_or_the_one_named(read, refusal):
    one, two = [["t", "y"], [1, 1]], [["t", "y"], [2, 2]]
    assert read(book(notes=[["Read me"]], empty=[], sales=one)).rows() == [(1, 1)]
    assert "schema.sheet" in refusal(book(first=one, second=two)).message
    assert read(book(first=one, second=two), sheet="Second").rows() == [(2, 2)]
    assert "Did you mean 'first'?" in refusal(book(first=one), sheet="frist").message


@pytest.mark.parametrize("limit", ["MAX_UNPACKED_BYTES", "MAX_CELLS"])
def test_a_workbook_stops_at_its_limits(refusal, monkeypatch, limit):
    monkeypatch.setattr(workbook, limit, 1000)
    assert refusal(book(a={0: ["t", "y"], 1: [1, 1], 999: ["stray"]})).code == "too-large"
