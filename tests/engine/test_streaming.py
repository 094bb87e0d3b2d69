import json
import tempfile
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal

import tamcli
from tamcli.data import dealing
from tamcli.data.fences import Fences
from tamcli.engine import modelfile
from tamcli.engine.inputs import read_blocks
from tamcli.models.additive import drawing, pooled
from tamcli.runtime.executor import Threads
from tests.blocks import scattered, shrink_blocks, shrink_sample
from tests.frames import daily, day, naive_spec, spec

SPEC = spec(schema={"series": "shop"}, stack=["kalman"])
DATA = pl.concat(daily(110 - 3 * (i % 4), i, 7, 3 * (i % 4), shop=i) for i in range(14))
UNTIL = day(80)


def assert_same(one, other):
    assert one.height > 0
    assert_frame_equal(one, other, rel_tol=1e-6)


@pytest.fixture
def tiny(monkeypatch):
    shrink_sample(monkeypatch, 4)
    shrink_blocks(monkeypatch, 2000)


@pytest.fixture
def both(monkeypatch, tmp_path):
    """What a function gives for a frame in one block, and for the same rows streamed in tiny ones."""

    def run(work, frame):
        shrink_sample(monkeypatch, 4)
        whole = work(frame)
        with monkeypatch.context() as patch:
            shrink_blocks(patch, 1500)
            return whole, work(scattered(frame, Path(tempfile.mkdtemp(dir=tmp_path)) / "data"))

    return run


def forecast(settings):
    return lambda data: tamcli.predict(tamcli.fit(settings, data, until=UNTIL), data)


@pytest.mark.parametrize(
    "key",
    [
        pl.col("shop"),
        pl.format("s{}", "shop"),
        pl.col("shop") / 4 - 1,
        pl.col("shop").cast(pl.String).cast(pl.Enum(map(str, range(14)))),
    ],
    ids=["whole numbers", "text", "fractions", "an enum"],
)
def test_any_type_of_key_gives_the_same_sorted_forecast(both, key):
    assert_same(*both(forecast(SPEC), DATA.with_columns(shop=key)))


def test_a_file_a_pattern_and_partitions_are_streamed_alike(tiny, tmp_path):
    frame = DATA.with_columns(region=pl.format("r{}", pl.col("shop") % 2))
    settings = spec(schema={"series": ["region", "shop"]})
    frame.sort("time").write_parquet(tmp_path / "all.parquet", row_group_size=100)
    frame.write_parquet(tmp_path / "parts", partition_by="region")
    for source in ("all.parquet", "parts", "parts/*/*.parquet"):
        assert_same(forecast(settings)(tmp_path / source), forecast(settings)(frame))


def test_each_row_is_read_twice_however_many_blocks_there_are(monkeypatch, tmp_path):
    heights, load = [], dealing.load
    monkeypatch.setattr(dealing, "load", lambda *a, **k: heights.append((frame := load(*a, **k)).height) or frame)
    shrink_blocks(monkeypatch, 800)
    blocks = read_blocks(tamcli.load_spec(SPEC), scattered(DATA, tmp_path / "data"), Threads())
    assert len(blocks) >= 10
    assert (sum(heights), max(heights) <= 1.5 * 800 / 4) == (2 * DATA.height, True)


def test_fences_part_keys_as_a_plain_comparison_does():
    random = np.random.default_rng(0)
    keys = pl.DataFrame({"a": random.choice(["x", "y", "é", ""], 300), "b": random.integers(-20, 120, 300)})
    heads = sorted(set(keys.rows()[:7]))
    found = Fences([False, True], [[a, str(b)] for a, b in heads]).locate(keys.cast(pl.String))
    assert found.tolist() == [sum(head <= row for head in heads) for row in keys.rows()]


def test_a_rare_level_outside_the_sample_is_learnt(tiny):
    sale = (pl.col("time").dt.day() % 3 == 0).cast(pl.Int8) * (pl.col("shop") + 1)
    frame = DATA.with_columns(sale=sale).with_columns(y=pl.col("y") + 30 * (pl.col("sale") > 0))
    for pool in ("none", "full"):
        models = {"m": {"formula": "y ~ x + c(day_of_week) + c(sale)", "pool": pool}}
        inputs = {"x": "known-future", "sale": "known-future"}
        rows = forecast(spec(None, schema={"series": "shop", "inputs": inputs}, models=models))(frame)
        on_sale = rows.filter(pl.col("time").dt.day() % 3 == 0)
        assert set(rows["status"]) == {"ok"}
        assert on_sale["forecast"].min() > 68


def test_a_pooled_model_learns_from_the_series_outside_the_sample(monkeypatch):
    settings = spec(None, 1, {"series": "shop"}, models={"m": {"formula": "y ~ l(x, ap=-9)", "pool": "full"}})
    expected = tamcli.fit(settings, DATA).learnt["m"]["detail/counts"]
    shrink_sample(monkeypatch, 4)
    shrink_blocks(monkeypatch, 1000)
    assert tamcli.fit(settings, DATA).learnt["m"]["detail/counts"] == expected


def test_the_series_that_a_pooled_model_draws_do_not_depend_on_the_blocks(both, monkeypatch):
    for name in ("LEAST_SERIES", "ROWS_PER_COEFFICIENT", "SERIES_PER_LEVEL"):
        monkeypatch.setattr(drawing, name, 3)
    monkeypatch.setattr(pooled, "PILOT_ROWS", 300)
    schema = {"series": "shop", "inputs": {"x": "known-future", "kind": "static"}}
    settings = spec(None, 7, schema, models={"m": {"formula": "y ~ s(x) + c(kind)", "pool": "partial"}})
    assert_same(*both(forecast(settings), DATA.with_columns(kind=pl.col("shop") // 9)))


def test_absent_rows_are_zero_up_to_the_newest_target_of_any_block(both):
    frame = DATA.drop_nulls().filter((pl.col("shop") == 0) | ((pl.col("time") < day(97)) & (pl.col("x") < 1)))
    whole, streamed = both(forecast(naive_spec(schema={"series": "shop", "absent": "zero"})), frame)
    assert_same(whole, streamed)
    assert streamed.filter(shop=13)["forecast"].to_list()[1:] == [0, 0]


def test_series_aligned_by_their_ends_keep_their_own_origins(both):
    frame = DATA.drop_nulls().filter(pl.col("time") <= pl.lit(day(70)) + pl.duration(days="shop"))
    settings = spec("y ~ last(y)", schema={"series": "shop", "align": "end", "inputs": {}})
    whole, streamed = both(forecast(settings), frame)
    assert_same(whole, streamed)
    assert streamed["origin"].n_unique() == 14


def test_local_times_through_a_repeated_hour_are_placed_alike(tiny, tmp_path):
    times = pl.datetime_range(
        datetime(2023, 10, 26), datetime(2023, 10, 31), timedelta(hours=1), time_zone="Europe/Paris", eager=True
    )
    one = pl.DataFrame({"time": times.dt.replace_time_zone(None), "y": np.arange(len(times)) + 1.0})
    frame = pl.concat(one.with_columns(shop=shop) for shop in range(12))
    frame.write_parquet(tmp_path / "data.parquet")
    settings = spec("y ~ trend", schema={"series": "shop", "timezone": "Europe/Paris", "inputs": {}})
    rows = tamcli.predict(tamcli.fit(settings, tmp_path / "data.parquet"), tmp_path / "data.parquet")
    assert rows["forecast"].to_list() == pytest.approx((rows["step"] + len(times)).to_list(), abs=0.01)


def test_a_future_file_is_dealt_with_the_data_even_with_keys_of_another_type(tiny, tmp_path):
    frame = pl.concat([DATA, daily(7, 20, 7, 103, shop=99)])
    model = tamcli.fit(SPEC, frame, until=UNTIL)
    history = scattered(frame.drop_nulls(), tmp_path / "history")
    frame.filter(pl.col("y").is_null()).drop("y").cast({"shop": pl.String}).write_csv(tmp_path / "future.csv")
    assert_same(tamcli.predict(model, history, future=tmp_path / "future.csv"), tamcli.predict(model, frame))
    as_text = tamcli.predict(model, frame.cast({"shop": pl.String}))
    assert_same(as_text, tamcli.predict(model, frame).cast({"shop": pl.String}).sort("shop", "time"))


def test_a_backtest_and_its_reports_are_the_same(both, tam, tmp_path):
    Path("spec.yaml").write_text(yaml.safe_dump(SPEC))
    tamcli.backtest(SPEC, DATA, start=day(75)).forecasts.with_columns(forecast=50).write_parquet("saved.parquet")

    def run(data):
        if isinstance(data, pl.DataFrame):
            data.write_parquet(data := tmp_path / "all.parquet")
        words = ("backtest", "spec.yaml", data, "--start", day(75), "--refit", 14, "--baseline", "saved.parquet")
        text, result = tam(*words, "-o", "run").stdout, json.loads(tam(*words, "--json").stdout)
        weights = tamcli.backtest(SPEC, data).trial.tables["weights"]
        return (
            text,
            result,
            weights,
            *(pl.read_parquet(f"run/{name}.parquet") for name in ("forecasts", "models", "metrics")),
        )

    (text, result, *frames), (streamed_text, streamed_result, *streamed_frames) = both(run, DATA)
    assert streamed_text == text
    assert [streamed_result[name] for name in ("counts", "provenance")] == [result["counts"], result["provenance"]]
    for pair in zip(frames, streamed_frames, strict=True):
        assert_same(*pair)


@pytest.mark.parametrize("output", ["out.parquet", "out.csv", "-"])
def test_predict_writes_every_block_once_and_leaves_no_scratch(tiny, tam, tmp_path, monkeypatch, output):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    Path("spec.yaml").write_text(yaml.safe_dump(SPEC))
    tam("fit", "spec.yaml", scattered(DATA, tmp_path / "data"), "--until", UNTIL)
    printed = tam("predict", "model.tam", "data", "-o", output).stdout
    assert not list(scratch.iterdir())
    read = pl.read_parquet if output.endswith("parquet") else lambda source: pl.read_csv(source, try_parse_dates=True)
    assert_frame_equal(read(printed.encode() if output == "-" else output), forecast(SPEC)(DATA), check_dtypes=False)


def test_a_model_file_loads_only_the_shards_that_are_needed(tiny, tmp_path, monkeypatch):
    tamcli.save_model(model := tamcli.fit(SPEC, DATA, until=UNTIL), path := tmp_path / "model.tam")
    opened, fetch = [], modelfile._fetch
    monkeypatch.setattr(modelfile, "_fetch", lambda *args: opened.append(args[1]) or fetch(*args))
    assert_same(tamcli.predict(path, DATA.filter(shop=13)), tamcli.predict(model, DATA).filter(shop=13))
    assert opened == [len(model.shards) - 1] != [0]


def test_an_update_of_some_series_leaves_the_other_shards_as_they_were(tiny, tmp_path):
    tamcli.save_model(tamcli.fit(SPEC, DATA, until=UNTIL), path := tmp_path / "model.tam")
    expected, stale = tamcli.predict(path, DATA), tamcli.load_model(path)

    def members():
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    before = members()
    tamcli.save_model(tamcli.update(path, DATA.filter(shop=0)), path)
    assert {name for name, content in members().items() if content != before[name]} == {"manifest.json", "shards/0.zip"}
    assert_same(tamcli.predict(path, DATA), expected)
    with pytest.raises(tamcli.ModelFileError, match="was replaced"):
        tamcli.predict(stale, DATA)


def test_a_damaged_shard_is_refused_when_it_is_needed(tiny, tmp_path):
    tamcli.save_model(tamcli.fit(SPEC, DATA, until=UNTIL), path := tmp_path / "model.tam")
    with zipfile.ZipFile(path) as archive:
        at = archive.getinfo("shards/1.zip").header_offset + 2000
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)
    with pytest.raises(tamcli.ModelFileError, match="damaged"):
        tamcli.predict(path, DATA)


def test_checks_and_explanations_reach_every_shard(tiny):
    model, frame = tamcli.fit(SPEC, DATA, until=UNTIL), pl.concat([DATA, daily(110, 20, 7, shop=99)])
    (new,) = [one for one in tamcli.schema_check(SPEC, frame, model=model).warnings if one.code == "new-series"]
    assert (new.count, new.samples[0][:7]) == (1, "shop=99")
    assert set(tamcli.explain(model, DATA).effects["series"]) == {f"shop={i}" for i in range(14)}


def test_errors_count_every_block_and_name_the_files_own_row(tiny, tmp_path):
    model = tamcli.fit(SPEC, DATA, until=UNTIL)
    with pytest.raises(tamcli.DataError, match="'x' is missing in 14 rows"):
        tamcli.predict(model, DATA.filter(pl.col("time") < day(109)))
    with pytest.raises(tamcli.DataError, match="Too little history"):
        tamcli.predict(model, DATA.filter(pl.col("time") > day(95)))
    assert tamcli.predict(model, DATA.filter((pl.col("time") > day(95)) | (pl.col("shop") == 0))).height == 14 * 7
    DATA.with_columns(time=pl.when(pl.int_range(pl.len()) != 1233).then("time")).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(tamcli.DataError, match=r"a\.parquet, row 1234: empty"):
        tamcli.fit(SPEC, tmp_path / "a.parquet")


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (pl.concat([DATA, DATA.tail(1)]), "(?s)Duplicate times.*shop=13.*one of . blocks"),
        (DATA.with_columns(pl.col("time").dt.to_string("%d/%m/%Y")), "Set schema.time_format"),
        (DATA.with_columns(x=pl.when(pl.col("shop") > 3).then(pl.lit("high")).otherwise(pl.lit("1.5"))), "'x' "),
        (DATA.with_columns(y=pl.lit(None, pl.Float64)), "empty in every row"),
    ],
)
def test_large_data_that_is_wrong_gets_a_clear_error(tiny, tmp_path, frame, words):
    frame.write_parquet(tmp_path / "data.parquet")
    with pytest.raises(tamcli.DataError, match=words):
        tamcli.fit(SPEC, tmp_path / "data.parquet")


def test_a_scratch_folder_that_cannot_be_used_is_named(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(tamcli.UsageError, match=r"missing.*Set TMPDIR"):
        tamcli.fit(SPEC, DATA)
