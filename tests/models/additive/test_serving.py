"""A forecast made in blocks, from trimmed history, is the one made whole."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tamcli
from tamcli.models.additive import serving
from tests.promises.cases import TRAINED, all_cases, at, make_data, make_series

CASES = all_cases()


@pytest.mark.parametrize("budget", [1, 300])
@pytest.mark.parametrize(
    "name", ["model tam", "pooled", "pooled counts", "pooled quantiles", "grouped", "other effects", "layer kalman"]
)
def test_blocks_change_no_forecast(name, budget, monkeypatch):
    long = make_series("long", 1, first=-400, holes=False)
    silent = long.with_columns(shop=pl.lit("silent"), y=pl.when(~pl.col("time").is_between(at(-90), at(205))).then("y"))
    data = pl.concat([make_data(0), long, silent, make_series("late", 2, first=TRAINED + 20)])
    whole = tamcli.backtest(CASES[name], data, start=at(TRAINED + 1)).models
    monkeypatch.setattr(serving, "BLOCK_VALUES", budget)
    assert_frame_equal(tamcli.backtest(CASES[name], data, start=at(TRAINED + 1)).models, whole, rel_tol=1e-9)
