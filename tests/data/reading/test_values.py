import math
import random
from datetime import date
from decimal import Decimal

import polars as pl
import pytest

from tamcli.errors import DataError

INPUT = {"inputs": {"x": "known-future"}}


def table(*cells, header="y", separator=";"):
    return f"t{separator}{header}\n" + "".join(f"{step}{separator}{cell}\n" for step, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("thousands", "decimal"), [("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("'", ".")]
)
def test_marks_give_the_numbers_that_were_written(read, thousands, decimal):
    draw = random.Random(0)
    truth = [round(draw.gauss(0, 1) * 10 ** draw.randrange(8), 2) for _ in range(50)]
    cells = [f"{value:,.2f}".translate({ord(","): thousands, ord("."): decimal}) for value in truth]
    assert read(table(*cells))["y"].to_list() == truth


@pytest.mark.parametrize(
    ("cells", "truth"),
    [
        (["(12.5)", "3.5-", "−2", "+4", " 1e3 "], [-12.5, -3.5, -2, 4, 1000]),
        (["$1,200.50", "-$3", "n/a"], [1200.5, -3, None]),
        (["12,5 %", "3 %"], [12.5, 3]),
        (["1,23,456.5"], [123456.5]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1,234", "0,123"], [1.234, 0.123]),
        (["1", "NA", "?", ".", "-", "NaN", "", "2"], [1, None, None, None, None, None, None, 2]),
        (["9007199254740993"], [2**53 + 1]),
        (["inf", "1.5"], [math.inf, 1.5]),
        ([*"1" * 2000, "1.5"], [*[1] * 2000, 1.5]),
    ],
)
def test_signs_symbols_and_markers(read, cells, truth):
    assert read(table(*cells))["y"].to_list() == truth


@pytest.mark.parametrize(("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)])
def test_an_ambiguous_number_names_the_line_and_the_key_that_settles_it(read, refusal, cell, point, comma):
    text = table("12", ".", cell)
    problem = refusal(text)
    assert (problem.code, problem.samples) == ("ambiguous-number", (f"line 4: '{cell}'",))
    assert "schema.decimal" in problem.message
    assert read(text, decimal=".")["y"][2] == point
    assert read(text, decimal=",")["y"][2] == comma


def test_another_column_settles_the_decimal_mark(read):
    assert read(table("1.234;0,5", header="y;x"), **INPUT)["y"][0] == 1234
    assert read(table("1.234;0.5", header="y;x"), **INPUT)["y"][0] == 1.234


def test_between_commas_a_point_is_decimal_unless_another_column_disagrees(read, refusal):
    assert read(table("1.234", " 2.345", separator=","))["y"].to_list() == [1.234, 2.345]
    assert refusal(table('1.234,"0,5"', header="y,x", separator=","), **INPUT).code == "ambiguous-number"


@pytest.mark.parametrize("cell", ["about 3", "1,5", "1.2.3", "12%", "#DIV/0!", "1 2"])
def test_a_bad_cell_among_numbers_is_a_problem_and_never_makes_text(refusal, cell):
    problem = refusal(table("1;1.5", f"1;{cell}", "1;2.5", header="y;x"), **INPUT)
    assert (problem.code, problem.samples) == ("bad-number", (f"line 3: '{cell}'",))


def test_declared_markers_become_null_however_they_are_spelt(read):
    assert read(table("-200,0", "1,5", "off"), missing=[-200, "off"])["y"].to_list() == [None, 1.5, None]
    frame = pl.DataFrame({"t": [1, 2], "y": pl.Series([-999.9, 1], dtype=pl.Float32), "x": ["off", "on"]})
    assert read(frame, missing=[-999.9, "off"], **INPUT).rows() == [(1, None, None), (2, 1, "on")]


@pytest.mark.parametrize(
    ("cells", "truth"),
    [
        (["TRUE", "false", ""], [True, False, None]),
        ([" sun", "NA", "7", "rain", "fog"], ["sun", "NA", "7", "rain", "fog"]),
        (["none", "none"], ["none", "none"]),
        (["01", "02"], [1, 2]),
        (["", ""], [None, None]),
    ],
)
def test_inputs_are_booleans_text_or_numbers(read, cells, truth):
    values = read(table(*(f"1;{cell}" for cell in cells), header="y;x"), **INPUT)["x"].to_list()
    assert [(value, type(value)) for value in values] == [(value, type(value)) for value in truth]


def test_ids_stay_apart(read, refusal):
    text = table("1;007", "1;7", "1;NA", header="y;x")
    assert read(text, series="x")["x"].to_list() == ["007", "7", "NA"]
    assert read(text, inputs={"x": {"kind": "static", "categorical": True}})["x"].to_list() == ["007", "7", "NA"]
    assert "categorical: true" in refusal(text, **INPUT).message


def test_keys_that_look_the_same_are_the_same(read):
    text = table("1;Zürich", "1; Zu\u0308rich ", header="y;x")
    assert read(text, series="x")["x"].to_list() == ["Zürich", "Zürich"]


def test_typed_columns_keep_or_widen_their_types(read):
    frame = pl.DataFrame({"id": pl.Series([7], dtype=pl.UInt8), "t": [1], "y": [Decimal("1.5")], "x": ["12"]})
    loaded = read(frame, series="id", **INPUT)
    assert loaded.dtypes == [pl.UInt8, pl.Int64, pl.Float64, pl.String]
    assert loaded.rows() == [(7, 1, 1.5, "12")]


@pytest.mark.parametrize("cell", [date(2024, 1, 1), [1], {"a": 1}, b"1"])
def test_a_type_that_is_no_number_is_a_problem(refusal, cell):
    assert refusal(pl.DataFrame({"t": [1], "y": [cell]})).code == "wrong-type"


def test_all_problems_come_at_once(read):
    text = "id,t,y,temperature\na,2024-01-01,1,1\n,never,lots,2\na,2024-01-03,3,3\n"
    with pytest.raises(DataError) as caught:
        read(text, series="id", inputs={"temperatur": "known-future"})
    assert [problem.code for problem in caught.value.problems] == [
        "missing-column",
        "null-key",
        "bad-time",
        "bad-number",
    ]
    assert "Did you mean 'temperature'?" in str(caught.value)
