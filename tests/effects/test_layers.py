"""Effects in a layer's formula."""

import numpy as np
import polars as pl
import pytest

import tamcli


def corrected(terms):
    """Forecasts of a random walk that the model cannot see, and the walk's newest value."""
    rng = np.random.default_rng(0)
    y = np.cumsum(rng.normal(size=600))
    frame = pl.DataFrame({"t": np.arange(601), "x": rng.normal(size=601), "y": np.append(y, np.nan)})
    schema = {"time": "t", "target": "y", "inputs": {"x": "known-future"}}
    stack = [{"kind": "adaptive", "formula": f"residual ~ {terms}"}]
    spec = {"schema": schema, "horizon": 1, "quantiles": [], "formula": "y ~ l(x)", "stack": stack}
    return tamcli.predict(tamcli.fit(spec, frame), frame)["forecast"].item(), y[-1]


@pytest.mark.parametrize("more", ["1", "rbf(forecast, x, 4)", "t(last(residual), 2, split_strategy=quantile)"])
def test_pid_of_the_residual_follows_a_drift(more):
    forecast, newest = corrected(f"pid(residual) + {more}")
    assert abs(forecast - newest) < 3 and abs(newest) > 10


@pytest.mark.parametrize("term", ["offset(x)", "phys(x)"])
def test_an_effect_with_units_is_refused(term):
    with pytest.raises(tamcli.SpecError, match="Move it to the model's formula"):
        corrected(term)
