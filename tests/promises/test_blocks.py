"""Blocks change nothing: a folder streamed in tiny ones gives what a frame gives in one, for every case."""

import polars as pl
import pytest

import tamcli
from tests.blocks import scattered, shrink_blocks, shrink_sample
from tests.promises.cases import TRAINED, at, make_series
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
