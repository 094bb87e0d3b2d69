"""Penalties that are chosen from the data, and fits that the data can barely support."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize_scalar
from scipy.signal import lfilter

import tamcli
from tamcli.models.additive import sample
from tests.models.additive import reference as ref


def terms(spec, frame):
    effects = tamcli.explain(tamcli.fit(spec, frame)).effects
    return {row["effect"]: row for row in effects.unique("effect").iter_rows(named=True)}


def test_on_independent_noise_the_choice_maximises_the_restricted_likelihood():
    rng = np.random.default_rng(1)
    g = rng.integers(0, 40, 600)
    noise = np.diff(rng.normal(size=601))  # Never positively correlated, so that nothing is corrected for.
    y = rng.normal(size=40)[g] + noise
    phi = ref.design([ref.levels(g, range(40))])

    def minus_twice_reml(ap):
        system = phi.T @ phi + 600 * 10.0**ap * np.diag([0, *[1] * 40])
        deviance = y @ y - y @ phi @ np.linalg.solve(system, phi.T @ y)
        return 599 * np.log(deviance) + np.linalg.slogdet(system)[1] - 40 * ap * np.log(10)

    found = terms(ref.make_spec("y ~ c(g)", ["g"]), pl.DataFrame({"t": range(600), "g": g, "y": y}))["c(g)"]
    assert found["penalty"] == pytest.approx(minimize_scalar(minus_twice_reml, bounds=(-6, 2)).x, abs=0.005)


@pytest.mark.parametrize("noise", [0.003, 0.3, 2])
def test_the_choice_is_nearly_as_good_as_the_best_penalty_in_hindsight(noise):
    frames = [ref.curve_frame(500, seed, noise).with_columns(id=seed) for seed in range(8)]
    frame = pl.concat(frames).with_columns(y=pl.col("y") - 0.5 * pl.col("u") - 0.4 * pl.col("g"))
    truth = 10 + np.sin(2 * ref.past_and_future(frame, 200)[1]["x"].to_numpy())

    def error(ap):
        spec = ref.make_spec(f"y ~ s(x, k=30{ap})", series=["id"], horizon=200)
        return np.sqrt(np.mean((ref.forecast(spec, frame)["forecast"].to_numpy() - truth) ** 2))

    assert error("") < 1.15 * min(error(f", ap={ap}") for ap in range(-8, 2))


def test_effects_that_the_data_do_not_support_vanish():
    frame = ref.curve_frame(2000).with_columns(y=pl.col("y") - 0.5 * pl.col("u"))
    found = terms(ref.make_spec("y ~ s(x, k=20) + s(u, k=20) + c(g)", ("x", "u", "g")), frame)
    assert found["s(u)"]["edf"] < 2.5
    assert found["s(x)"]["edf"] > 8


def test_autocorrelated_noise_is_not_mistaken_for_a_curve(monkeypatch):
    rng = np.random.default_rng(0)
    noise = lfilter([1], [1, -0.6], rng.normal(size=(20, 600)))
    frame = pl.DataFrame({"id": np.repeat(np.arange(20), 600), "t": np.tile(np.arange(600), 20), "y": noise.ravel()})

    def freedom():
        return (
            tamcli.explain(tamcli.fit(ref.make_spec("y ~ s(trend, k=40)", (), ["id"]), frame)).effects["edf"].median()
        )

    corrected = freedom()
    monkeypatch.setattr(sample, "RUN_TARGETS", 1)
    assert corrected < freedom() / 3


def test_a_spline_on_three_values_gives_their_means():
    frame = ref.curve_frame(900).with_columns(x=pl.col("g"), y=(pl.col("g") == 1) * 5 + 0.1 * pl.col("u"))
    found = ref.forecast(ref.make_spec("y ~ s(x)"), frame)["forecast"]
    np.testing.assert_allclose(found, (ref.past_and_future(frame)[1]["x"] == 1) * 5.0, atol=0.03)


@pytest.mark.parametrize("pool", ["none", "full"])
@pytest.mark.parametrize("seed", range(3))
def test_twelve_months_with_a_yearly_term_stay_sane(seed, pool):
    y = 100 + 10 * np.sin(np.arange(12) * np.pi / 6) + np.random.default_rng(seed).normal(0, 3, 12)
    frame = pl.DataFrame({"t": pl.date_range(date(2020, 1, 1), date(2020, 12, 1), "1mo", eager=True), "y": y})
    spec = ref.make_spec("y ~ f(day_of_year, m=10, cyclic=True) + s(trend) + c(month)", (), pool=pool)
    found = tamcli.predict(tamcli.fit(spec, frame), frame)["forecast"]
    assert y.min() - np.ptp(y) < found.min() <= found.max() < y.max() + np.ptp(y)


def test_a_line_followed_far_out_does_not_explode_through_a_logarithm():
    frame = ref.curve_frame().with_columns(y=pl.col("x").exp())
    frame = frame.with_columns(x=pl.when(pl.col("t") == 399).then(7.5).otherwise("x"))
    found = ref.forecast(ref.make_spec("log(y) ~ l(x)"), frame)
    assert found["status"].to_list() == ["ok"] * 11 + ["out-of-range"]
    assert found["forecast"][-1] == pytest.approx(np.exp(3 + 2.5), rel=0.05)


def test_steady_growth_outruns_the_ceiling_of_an_old_fit():
    frame = pl.DataFrame({"t": range(400), "y": np.exp(0.05 * np.arange(400))})
    found = tamcli.predict(tamcli.fit(ref.make_spec("log(y) ~ l(trend)", ()), frame.head(100)), frame)
    np.testing.assert_allclose(found["forecast"], np.exp(0.05 * found["t"].to_numpy()), rtol=1e-6)
