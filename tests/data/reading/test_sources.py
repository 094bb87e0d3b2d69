import gzip
import io
import random
import subprocess
import sys
from datetime import date

import numpy as np
import polars as pl
import pytest

from tamcli.data.reading import source
from tamcli.data.reading.load import load
from tamcli.data.schema import Schema
from tamcli.errors import DataError, UsageError

FRAME = pl.DataFrame({"t": [date(2024, 1, day) for day in (3, 1, 2, 4)], "y": [1.5, 2.5, None, 4.5]})
SCHEMA = Schema(time="t", target="y")


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


CONTENTS = {"csv": FRAME.write_csv().encode(), "parquet": parquet(FRAME)}
CONTENTS["gzip"] = gzip.compress(CONTENTS["csv"])


@pytest.mark.parametrize("kind", CONTENTS)
def test_content_decides_the_format_in_files_and_pipes(read, monkeypatch, kind):
    assert read(CONTENTS[kind]).equals(FRAME)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CONTENTS[kind])))
    assert load("-", SCHEMA).equals(FRAME)
    assert load("-", SCHEMA).equals(FRAME)


def test_a_clean_frame_is_not_copied(read):
    frame = pl.DataFrame({"t": np.arange(9), "y": np.ones(9), "extra": [[1]] * 9})
    loaded = read(frame, missing=[-200])
    assert loaded.columns == ["t", "y"]
    assert all(np.shares_memory(loaded[name].to_numpy(), frame[name].to_numpy()) for name in loaded.columns)


def test_parquet_imports_no_text_or_workbook_library(tmp_path):
    FRAME.write_parquet(tmp_path / "a.parquet")
    code = (
        "import sys; from tamcli.data.reading.load import Schema, load; "
        "load(sys.argv[1], Schema(time='t', target='y')); "
        "assert not {'chardet', 'clevercsv', 'fastexcel'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.parquet"], check=True)


@pytest.mark.parametrize("name", ["line", "0", "a [kW]"])
def test_odd_column_names_are_read(read, name):
    frame = FRAME.rename({"y": name}).with_columns(extra=1)
    for data in (frame, parquet(frame), frame.write_csv()):
        assert read(data, target=name, missing=[-1]).rows() == FRAME.rows()


def test_a_name_that_polars_takes_for_a_pattern_is_refused(refusal):
    assert refusal("t,^y$\n1,1\n", target="^y$").code == "bad-column-name"


def test_folders_and_patterns_stack_files_in_name_order(read, notes, tmp_path):
    (tmp_path / "2.csv").write_text("Y;t\n2,5;13/01/2024\n")
    (tmp_path / "1.csv").write_text("t,y\n02/01/2024,1\n")
    for name in ("_SUCCESS", ".3.csv", "notes.md"):
        (tmp_path / name).write_text("x")
    truth = [(date(2024, 1, 2), 1), (date(2024, 1, 13), 2.5)]
    assert read(tmp_path).rows() == read(tmp_path / "*.csv").rows() == truth
    assert "notes.md" in notes[0]


def test_a_problem_among_files_names_its_file(refusal, tmp_path):
    (tmp_path / "1.csv").write_text("t,y\n1,1\n")
    (tmp_path / "2.csv").write_text("t,y\n2,1\n3,x\n")
    assert refusal(tmp_path).samples == (f"{tmp_path / '2.csv'}, line 3: 'x'",)
    (tmp_path / "2.csv").write_text("t,z\n2,1\n")
    assert "2.csv has no column 'y'" in refusal(tmp_path).message


def test_partitions_give_keys_and_files_must_agree_on_types(read, refusal, tmp_path):
    for store in ("007", "7"):
        (tmp_path / f"store={store}").mkdir()
        FRAME.head(1).write_parquet(tmp_path / f"store={store}" / "part.parquet")
    assert read(tmp_path, series="store")["store"].to_list() == ["007", "7"]
    FRAME.cast({"t": pl.Int32}).write_parquet(tmp_path / "store=7" / "more.parquet")
    assert refusal(tmp_path).code == "mixed-files"


def test_a_name_with_brackets_is_not_a_pattern(read, tmp_path):
    FRAME.write_parquet(tmp_path / "a[1].parquet")
    FRAME.head(1).write_parquet(tmp_path / "a1.parquet")
    assert read(tmp_path / "a[1].parquet").equals(FRAME)


@pytest.mark.parametrize(
    ("name", "words"), [("a.csv", "does not exist"), ("*.csv", "matches"), (".", "has no file"), ("a" * 300, "opened")]
)
def test_a_path_with_nothing_to_read_is_a_usage_error(read, tmp_path, name, words):
    with pytest.raises(UsageError, match=words):
        read(tmp_path / name)


@pytest.mark.parametrize(
    "data", [CONTENTS["parquet"][:-9], CONTENTS["gzip"][:-9], b"PK\x03\x04", random.Random(0).randbytes(999)], ids=len
)
def test_a_damaged_file_is_a_problem(refusal, data):
    assert refusal(data).code == "unreadable"


def test_mangled_text_gives_a_table_or_a_data_error(read):
    draw = random.Random(0)
    for _ in range(40):
        text = list(FRAME.write_csv())
        for _ in range(3):
            text[draw.randrange(len(text))] = draw.choice('",;\n\r\t #-:/T٣é')
        try:
            assert not read("".join(text))["t"].has_nulls()
        except DataError as error:
            assert str(error)


def test_gzip_stops_at_its_limit(refusal, monkeypatch):
    monkeypatch.setattr(source, "MAX_GUNZIPPED_BYTES", 2**20)
    assert refusal(gzip.compress(b"1" * 2**21)).code == "too-large"


def test_a_wide_table_becomes_long(read, refusal):
    keys = {"target": ["a", "b"], "inputs": {"x": "known-future"}}
    loaded = read("t,A,b,x\n1,1,2.5,7\n2,,4,8\n", **keys)
    assert loaded.columns == ["series", "t", "value", "x"]
    assert loaded.rows() == [("a", 1, 1, 7), ("a", 2, None, 8), ("b", 1, 2.5, 7), ("b", 2, 4, 8)]
    assert refusal("t,a,b,x\n1,1,2,7\n2,3,oops,8\n", **keys).samples == ("line 3: 'oops'",)


def test_optional_columns_may_be_absent(read):
    keys = {"inputs": {"x": "known-future"}}
    assert read("t,x\n1,7\n", optional=["y"], **keys).to_dicts() == [{"t": 1, "x": 7}]
    assert read("t,x\n1,7\n", optional=["value"], target=["a", "b"], **keys).rows() == [("a", 1, 7), ("b", 1, 7)]
