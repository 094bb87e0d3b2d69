"""Effects inside whole fits."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from tamcli.models.additive import sparse
from tests.effects.tools import Term, dense_forecast, forecast, forecast_frame, rms

NOISE = 0.3


@pytest.mark.parametrize(
    "formula",
    [
        "s(x)",
        "f(x)",
        "p(x)",
        "w(x)",
        "c(g)",
        "c(g, topo=ordinal)",
        "c(g, topo=fourier)",
        "te(s(x), l(u)) + s(x)",
        *(f"rbf(x, nu={nu})" for nu in (None, 0.5, 1.5, 2.5)),
        *(f"n(x, 100, act={act})" for act in ("relu", "cos", "tanh")),
        "n(x, u, 100, n_hidden_layers=2)",
        "t(x)",
        "t(x, n_trees=20, max_leaves=8, split_strategy=quantile, sp_alpha=1)",
        "lt(x)",
        *(f"phys(x, basis={basis})" for basis in ("spline", "fourier", "neural")),
    ],
)
def test_a_smooth_curve_is_learnt_with_a_chosen_penalty(formula):
    rng = np.random.default_rng(0)
    x, u = rng.uniform(0, 7, (2, 3000))
    curve = 2 * np.sin(x) + 0.5 * x
    found = forecast(formula, 500, x=x, u=u, g=np.floor(6 * x), y=curve + rng.normal(0, NOISE, 3000))
    assert np.hypot(rms(found - curve[-500:]), NOISE) < 1.25 * NOISE


@pytest.mark.parametrize(
    "formula", ["p(x, 30)", "w(x)", "rbf(x, gamma=300)", "n(x, 100)", "t(x, 20)", "phys(x)", "lt(x)"]
)
def test_a_chosen_penalty_finds_nothing_in_noise(formula):
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 300))
    assert np.std(forecast(formula, 100, x=x, y=y)) < 0.15 * np.std(y)


@pytest.mark.parametrize("formula", ["rbf(x, u)", "n(x, u, 100)", "t(x, u, 30, 6)", "lt(x, slope=u, max_leaves=12)"])
def test_several_inputs_learn_an_interaction(formula):
    rng = np.random.default_rng(0)
    x, u = rng.uniform(-1, 1, (2, 3000))
    surface = np.sin(2 * x) * u
    found = forecast(formula, 500, x=x, u=u, y=surface + rng.normal(0, 0.1, 3000))
    assert rms(found - surface[-500:]) < 0.2 * surface.std()


def test_pid_is_the_newest_value_its_mean_and_its_change_at_the_origin():
    y = np.cumsum(np.random.default_rng(0).normal(size=80))
    rows = [(y[t - 1], y[max(0, t - 4) : t].mean(), y[t - 1] - y[t - 2]) for t in range(2, 80)]
    basis = np.array(rows) / (np.ptp(y[1:-2]) / 2)
    expected = dense_forecast(basis, 0.01 * np.diag([1, 1, 30]), y[2:], 1)
    assert_allclose(forecast("pid(y, w=4, d_pen=30, ap=-2)", 1, y=y), expected)


def test_pid_of_a_known_input_learns_a_controller_at_the_forecast_time():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    signal = x + 3 * np.convolve(x, np.ones(7) / 7)[:3000] - 0.5 * np.diff(x, prepend=0)
    assert rms(forecast("pid(x)", 500, x=x, y=signal + rng.normal(0, NOISE, 3000)) - signal[-500:]) < 0.1 * NOISE


@pytest.mark.parametrize("other", ["s(x)", "s(x, ap=-3)", "1"])
def test_an_offset_is_the_same_as_taking_it_from_the_target(other):
    rng = np.random.default_rng(0)
    x, u, v = rng.normal(size=(3, 2, 200))
    u, y = 1e6 + 20 * u, np.sin(x) + 0.2 * v
    u[1, :-20] = 5
    expected = forecast(other, 20, x=x, y=y) + (u + v)[:, -20:].ravel()
    assert_allclose(
        forecast(f"offset(u) + {other} + offset(v)", 20, x=x, u=u, v=v, y=y + u + v), expected, atol=1e-6, rtol=0
    )


def test_summing_by_code_solves_the_dense_equations():
    rng = np.random.default_rng(0)
    x, u, g = *rng.normal(size=(2, 1500)), rng.integers(120, size=1500)
    y = np.sin(x) * u + g % 3 + rng.normal(size=1500)
    seen = {"x": x[:-50], "u": u[:-50], "g": g[:-50]}
    texts = {"t(x, u, 12, ap=-3)": (x, u), "s(x, ap=-3)": (x,), "c(g, ap=-3)": (g,)}
    terms = [Term(text, **seen) for text in texts]
    basis = np.hstack([term.basis(*values) for term, values in zip(terms, texts.values(), strict=True)])
    expected = dense_forecast(basis, block_diag(*(term.penalty for term in terms)) / 1000, y, 50)
    assert_allclose(forecast(" + ".join(texts), 50, x=x, u=u, g=g, y=y), expected, atol=1e-6)


def ragged(lengths, seed=0):
    rng = np.random.default_rng(seed)
    series, n = np.repeat(np.arange(len(lengths)), lengths), sum(lengths)
    t = np.concatenate([np.arange(1000 - length, 1000) for length in lengths])
    x, u = rng.lognormal(size=n) * (1 + series), rng.normal(size=n)
    frame = pl.DataFrame({"s": 2 * series, "t": t, "x": x, "u": u, "g": t % 2, "y": np.log(x) + u + rng.normal(size=n)})
    return frame.with_columns(y=pl.when(pl.col("t") < 990).then("y"))


def test_summing_by_code_agrees_with_full_columns_on_ragged_groups_and_chosen_penalties(monkeypatch):
    found = []
    for rows_per_code in (0, 1e9):
        monkeypatch.setattr(sparse, "ROWS_PER_CODE", rows_per_code)
        found.append(forecast_frame("t(x, u, 12) + l(u) | g", 10, ragged([300, 277, 251]))["forecast"])
    assert_allclose(*found, atol=1e-7)


@pytest.mark.parametrize("formula", ["rbf(x, u, 12)", "t(x, 5, split_strategy=quantile, sp_alpha=1) | g"])
def test_what_is_drawn_from_the_data_ignores_row_order_and_odd_series(formula):
    frame, odd = ragged([300, 200, 250]), ragged([18, 400], seed=1).with_columns(pl.col("s") + 1)
    odd = odd.with_columns(y=pl.when(pl.col("s") == 1).then("y").otherwise(0 * pl.col("y")))
    mixed = pl.concat([frame, odd]).sample(fraction=1, shuffle=True, seed=0)
    found = forecast_frame(formula, 10, mixed).filter(pl.col("s") % 2 == 0)
    assert_allclose(found["forecast"], forecast_frame(formula, 10, frame)["forecast"], atol=1e-8)


def test_quantiles_are_taken_within_each_cells_own_range():
    x = np.tile(np.random.default_rng(0).permutation(100) ** 2, 3).repeat(2)
    g = np.arange(600) % 2
    y = 1.0 * (x > 50**2)
    found = forecast("t(x, 1, 1, split_strategy=quantile, ap=-9) | g", 200, x=x * (1 + 99 * g) + 500 * g, g=g, y=y)
    assert_allclose(found, y[-200:], atol=1e-5)


@pytest.mark.parametrize(
    "formula", ["rbf(x)", "t(x, 5, split_strategy=quantile, sp_alpha=1)", "phys(x)", "lt(x)", "pid(x)"]
)
def test_a_constant_input_leaves_the_mean(formula):
    y = np.random.default_rng(0).normal(size=40)
    assert_allclose(forecast(formula, 2, x=np.r_[np.full(39, 3), 9], y=y), y[:-2].mean(), atol=0.03)
