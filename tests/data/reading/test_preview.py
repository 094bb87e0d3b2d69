from datetime import date, datetime, time

import polars as pl
import pytest
from pydantic import ValidationError

from tamcli.data.reading.options import FileOptions
from tamcli.data.reading.preview import preview, resolve
from tamcli.errors import DataError


@pytest.mark.parametrize(
    ("cells", "truth"),
    [
        (["13/01/2024", "01/02/2024"], [date(2024, 1, 13), date(2024, 2, 1)]),
        (["20240131", "20240201"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["2024-01-31 10:00"], [datetime(2024, 1, 31, 10)]),
        (["00:15", "1:30 pm"], [time(0, 15), time(13, 30)]),
        (["1.234,5", "n/a"], [1234.5, None]),
        (["45292", "1999"], [45292, 1999]),
        (["12.2024", "11.2023"], [12.2024, 11.2023]),
        (["true", "False"], [True, False]),
        (["007", "12"], ["007", "12"]),
        (["01/02/2024"], ["01/02/2024"]),
        (["1,234"], ["1,234"]),
        (["1", "2", "x"], ["1", "2", "x"]),
    ],
)
def test_a_column_is_typed_only_when_there_is_no_doubt(tmp_path, cells, truth):
    (tmp_path / "a.csv").write_text(" x ;y;\n" + "".join(f"{cell};1;\n" for cell in cells))
    frame = preview(tmp_path / "a.csv")
    assert frame.columns == ["x", "y"]
    assert frame["x"].to_list() == truth


def test_options_settle_doubts_and_named_columns_stay_text(tmp_path):
    (tmp_path / "a.csv").write_text("t;y;Id;y\n01/02/2024;1,234;12;5\n")
    frame = preview(tmp_path / "a.csv", FileOptions(time_format="day-first", decimal=","), text=["id"])
    assert frame.to_dicts() == [{"t": date(2024, 2, 1), "y": 1.234, "Id": "12", "y_2": 5}]


def test_a_header_of_numbers_is_a_header(tmp_path):
    (tmp_path / "a.csv").write_text("Sensors\ntime,101,102\n2024-01-01,1,2\n2024-01-02,3,4\n")
    assert preview(tmp_path / "a.csv").columns == ["time", "101", "102"]


def test_a_typed_frame_keeps_its_types():
    frame = pl.DataFrame({"t": [date(2024, 1, 1)], "clock": [time(1)], "id": ["773"], "y": [1.5], "list": [[1]]})
    assert preview(frame, text=["y"]).equals(frame)


def test_names_resolve_whatever_their_case_and_spaces():
    assert resolve("load  mw", ["date", "Load MW "]) == "Load MW "
    with pytest.raises(DataError, match="Did you mean 'date'"):
        resolve("dtae", ["date", "load"])


@pytest.mark.parametrize(
    "keys", [{"time_format": "dayfirst"}, {"separator": "\\t"}, {"encoding": "hex"}, {"decimal": ";"}]
)
def test_options_that_cannot_work_are_refused(keys):
    with pytest.raises(ValidationError):
        FileOptions(**keys)
