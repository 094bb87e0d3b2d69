"""`reconcile` against the dense textbook formulas, and what it promises after bounds."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest

import tamcli
from tamcli.formula import sheets
from tamcli.stack.covariance import shrunk_covariance
from tests.hierarchy.shops import KEYS, assert_coherent, is_leaf, make_frame, make_spec, summing_matrix


@pytest.mark.parametrize("shape", [(6, 40), (30, 12)])
def test_the_shrunk_covariance_is_schafer_and_strimmers(shape):
    rng = np.random.default_rng(0)
    (count, periods), errors = (
        shape,
        (rng.normal(size=shape) + rng.normal(size=shape[1])) * rng.gamma(2, 1, (shape[0], 1)),
    )
    sample = errors @ errors.T / periods
    standard = errors / np.sqrt(np.diag(sample))[:, None]
    products = np.array([standard[i] * standard[j] for i, j in permutations(range(count), 2)])
    shrinkage = (products.var(1, ddof=1) / periods).sum() / (products.mean(1) ** 2).sum()
    diagonal, factors = shrunk_covariance(errors)
    assert 0.01 < shrinkage < 1
    expected = shrinkage * np.diag(np.diag(sample)) + (1 - shrinkage) * sample
    np.testing.assert_allclose(np.diag(diagonal) + factors @ factors.T, expected)


@pytest.mark.parametrize("method", ["bottom-up", "ols", "wls", "mint"])
def test_each_method_is_its_dense_projection(method, monkeypatch):
    monkeypatch.setattr(sheets, "MIN_OCCASIONS", 3)
    monkeypatch.setattr(sheets, "SHEET_CELLS", 1)
    frame, base = make_frame(), {"horizon": 1, "quantiles": [], "warmup": 30}
    spec = make_spec(**base, stack=[{"kind": "reconcile", "method": method}])
    # The warm-up's errors are those of a backtest over the same times.
    warmup = tamcli.backtest(spec, frame, start=50, end=79).models.filter(model="tam")
    nodes = warmup.select(KEYS).unique(maintain_order=True).rows()
    errors = (warmup["actual"] - warmup["forecast"]).to_numpy().reshape(len(nodes), -1)
    summing, leaves = summing_matrix(nodes), [is_leaf(node) for node in nodes]
    diagonal, factors = shrunk_covariance(errors)
    precision = {
        "bottom-up": np.diag(leaves) * 1.0,
        "ols": np.eye(len(nodes)),
        "wls": np.diag(1 / (errors**2).mean(1)),
        "mint": np.linalg.inv(np.diag(diagonal) + factors @ factors.T),
    }[method]
    test = tamcli.backtest(spec, frame, start=80).models
    given, found = (
        test.filter(model=name)["forecast"].to_numpy().reshape(len(nodes), -1) for name in ("tam", "reconcile")
    )
    expected = summing @ np.linalg.solve(summing.T @ precision @ summing, summing.T @ precision @ given)
    assert np.abs(given - expected).max() > 0.1
    np.testing.assert_allclose(found, expected, rtol=1e-8)


def test_sums_hold_after_bounds_which_are_the_leaves_own():
    frame = make_frame().with_columns(pl.col("y").clip(52, 62))
    forecast = tamcli.backtest(make_spec({"bounds": [53, 60]}), frame, start=70).forecasts
    assert_coherent(forecast)
    leaves = forecast.drop_nulls(KEYS)["forecast"]
    assert (leaves.min(), leaves.max()) == (53, 60)
    assert forecast["q0.9"].max() > 300


def test_a_sum_that_was_never_negative_is_not_forecast_negative_though_a_leaf_is():
    rows = [("sales", t, 100.0 - 1.5 * t) for t in range(60)] + [("returns", t, -10.0) for t in range(60)]
    frame = pl.DataFrame(rows, ["kind", "t", "y"], orient="row")
    spec = {"schema": {"time": "t", "target": "y", "series": "kind"}, "hierarchy": [["kind"]], "horizon": 5}
    forecast = tamcli.predict(tamcli.fit(spec | {"formula": "y ~ l(trend)"}, frame), frame).filter(step=5)
    total, returns, sales = forecast["forecast"]
    assert 0 <= total < 1e-6
    assert returns < 0 < sales
    assert total == pytest.approx(returns + sales, abs=1e-12)


def test_every_node_has_calibrated_quantiles():
    forecast = tamcli.backtest(make_spec(horizon=1), make_frame(900), start=300).forecasts
    coverage = forecast.group_by(KEYS).agg(pl.col("actual").is_between("q0.1", "q0.9").mean())["actual"]
    assert len(coverage) == 18
    assert 0.77 < coverage.min() <= coverage.max() < 0.83


@pytest.mark.parametrize("length", [1, 2, 4, 9])
def test_a_short_or_flat_history_still_adds_up(length):
    for frame in (make_frame(length), make_frame(length).with_columns(y=0.0)):
        spec = make_spec({"frequency": 1}, formula="y ~ l(last(y))")
        forecast = tamcli.predict(tamcli.fit(spec, frame), frame)
        assert_coherent(forecast)
        assert np.isfinite(forecast.select("forecast", "q0.1", "q0.9").to_numpy()).all()
