"""`external` passes a column on, and survives its gaps."""

import polars as pl
import pytest

import tamcli
from tamcli.errors import SpecError

FRAME = pl.DataFrame({"t": range(12), "y": [*range(10), None, None], "their guess": [*range(100, 111), None]})


def spec_of(kind, column="their guess"):
    schema = {"time": "t", "target": "y", "inputs": {"their guess": kind}}
    models = {"vendor": {"kind": "external", "column": column}}
    return {"schema": schema, "horizon": 2, "quantiles": [], "models": models}


def test_it_gives_the_column_and_falls_back_where_that_is_empty():
    forecast = tamcli.predict(tamcli.fit(spec_of("known-future"), FRAME), FRAME)
    assert forecast.select("forecast", "status").rows() == [(110, "ok"), (9, "missing-input")]


@pytest.mark.parametrize("spec", [spec_of("observed-past"), spec_of("known-future", "y")])
def test_a_column_that_is_not_known_ahead_is_refused(spec):
    with pytest.raises(SpecError, match="not a known-future input"):
        tamcli.fit(spec, FRAME)
