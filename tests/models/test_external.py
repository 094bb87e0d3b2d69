"""`external` passes a column on, and may fail only beside other experts."""

import polars as pl
import pytest

import tamcli
from tamcli.errors import SpecError

FRAME = pl.DataFrame({"t": range(12), "y": [*range(10), None, None], "their guess": [*range(100, 111), None]})


def spec_of(kind, column="their guess"):
    schema = {"time": "t", "target": "y", "inputs": {"their guess": kind}}
    models = {"vendor": {"kind": "external", "column": column}}
    return {"schema": schema, "horizon": 2, "quantiles": [], "models": models}


def test_it_gives_the_column_which_must_cover_the_horizon():
    model = tamcli.fit(spec_of("known-future"), FRAME, until=8)
    assert tamcli.predict(model, FRAME, origin=8)["forecast"].to_list() == [109, 110]
    with pytest.raises(tamcli.DataError, match="'their guess' is missing"):
        tamcli.predict(model, FRAME)


def test_as_an_expert_it_sleeps_where_its_column_is_empty():
    spec = spec_of("known-future") | {"stack": ["opera"]}
    spec["models"]["line"] = "y ~ l(trend, ap=-9)"
    assert tamcli.predict(tamcli.fit(spec, FRAME), FRAME)["forecast"][-1] == pytest.approx(11)


@pytest.mark.parametrize("spec", [spec_of("observed-past"), spec_of("known-future", "y")])
def test_a_column_that_is_not_known_ahead_is_refused(spec):
    with pytest.raises(SpecError, match="not a known-future input"):
        tamcli.fit(spec, FRAME)
