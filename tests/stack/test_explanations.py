"""Weights through time, and parts through the stack."""

import numpy as np
import polars as pl
import pytest

import tamcli
from tests.stack.runs import START, frame_of, spec_of


def test_a_backtest_reports_the_weights_that_made_each_forecast():
    rng = np.random.default_rng(0)
    y = rng.normal(size=300)
    experts = {"a": y + rng.normal(size=300), "b": y + 3 + rng.normal(size=300)}
    frame = frame_of(y, **experts)
    stack = [{"kind": "kalman", "of": "b", "process_noise_var": 0.01}, {"kind": "opera", "of": ["a", "b"]}]
    result = tamcli.backtest(spec_of(frame, stack, experts), frame, start=START)
    weights = result.trial.tables["weights"]
    shares = weights.filter(layer="opera").pivot("name", index="origin", values="weight")
    mix = sum(shares[name].to_numpy() * values[START:] for name, values in experts.items())
    assert result.forecasts["forecast"].to_numpy() == pytest.approx(mix)
    assert (shares["a"] + shares["b"]).to_numpy() == pytest.approx(1)

    usual = np.sqrt(np.mean((y - experts["b"])[START - 60 : START] ** 2))
    corrected = result.models.filter(pl.col("model") == "kalman")["forecast"].to_numpy()
    level = weights.filter(layer="kalman", name="level")["weight"].to_numpy()
    assert usual * level == pytest.approx(corrected - experts["b"][START:])
