"""Blocks change nothing: a folder streamed in tiny ones gives what a frame gives in one, for every case."""

import polars as pl
import pytest

import tamcli
from tests.blocks import scattered, shrink_blocks, shrink_sample
from tests.promises.cases import TRAINED, all_cases, at, make_data, make_series
from tests.promises.test_promises import ORIGIN, after, assert_same, odd_series


def test_tiny_blocks_give_what_one_gives(case, tmp_path, monkeypatch):
    if case.name.startswith("in blocks"):
        pytest.skip("its blocks are tiny already")
    others = [make_series(name, seed, 11 * seed, scale=1.0 * seed) for seed, name in enumerate("defg", 1)]
    data = pl.concat([case.data, *others, *odd_series()])
    folder = scattered(data, tmp_path / "data")
    shrink_sample(monkeypatch, 6)
    whole = case.fit(data)
    expected = tamcli.predict(whole, data, origin=at(ORIGIN))

    shrink_blocks(monkeypatch, 8000)
    tamcli.save_model(model := case.fit(folder), tmp_path / "model.tam")
    assert (len(whole.shards), len(model.shards) > 2) == (1, not case.couples_series)
    updated = tamcli.update(tmp_path / "model.tam", data.filter(~after(TRAINED + 13)))
    assert_same(tamcli.predict(updated, folder, origin=at(ORIGIN)), expected, 1e-5)


@pytest.mark.parametrize(("name", "is_streamed"), [("deep stack", False), ("model naive", True)])
def test_a_block_for_each_series_however_odd_backtests_alike(name, is_streamed, tmp_path, monkeypatch):
    blank = make_series("blank", 3, last=50).with_columns(y=pl.lit(None, pl.Float64), event=pl.lit(None, pl.String))
    data, spec = pl.concat([make_data(1), blank, *odd_series()]), all_cases()[name]

    def results(source):
        model = tamcli.update(tamcli.fit(spec, source, until=at(TRAINED)), data.filter(~after(TRAINED + 13)))
        return tamcli.backtest(spec, source, start=at(TRAINED + 1), stride=16).models, model

    shrink_sample(monkeypatch, 5)
    rows, model = results(data)
    shrink_blocks(monkeypatch, 1000)
    streamed_rows, streamed = results(scattered(data, tmp_path / "data") if is_streamed else data)
    assert_same(streamed_rows, rows, 1e-5)
    assert_same(*(tamcli.predict(one, data, origin=at(ORIGIN)) for one in (streamed, model)), 1e-5)
