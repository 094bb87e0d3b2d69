"""Families and robust losses, beside statsmodels."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

import tamcli
from tests.models.additive import reference as ref

FREE = "y ~ l(x, ap=-30) + l(u, ap=-30)"
INPUTS = ("x", "u", "w")
DRAWS = {
    "poisson": (sm.families.Poisson(), lambda rng, eta: rng.poisson(np.exp(eta))),
    "gamma": (sm.families.Gamma(sm.families.links.Log()), lambda rng, eta: rng.gamma(2, np.exp(eta) / 2)),
    "binomial": (sm.families.Binomial(), lambda rng, eta: rng.random(len(eta)) < stats.logistic.cdf(eta)),
}


def drawn(draw, n=1500, seed=0):
    frame = ref.curve_frame(n, seed)
    eta = (0.2 + 0.6 * frame["x"] - 0.5 * frame["u"]).to_numpy()
    return frame.with_columns(y=draw(np.random.default_rng(seed + 1), eta).astype(float))


def columns(frame):
    return sm.add_constant(frame.select("x", "u").to_numpy())


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("family", DRAWS)
def test_a_familys_forecasts_and_coefficients_are_statsmodels(family, weighted):
    frame = drawn(DRAWS[family][1])
    past, future = ref.past_and_future(frame)
    weights = past["w"].to_numpy() if weighted else None
    theirs = sm.GLM(past["y"].to_numpy(), columns(past), DRAWS[family][0], var_weights=weights).fit(tol=1e-13)
    spec = ref.make_spec(FREE, ("x", "u"), family=family, schema={"weight": "w"} if weighted else None)
    np.testing.assert_allclose(ref.forecast(spec, frame)["forecast"], theirs.predict(columns(future)), rtol=1e-7)
    curves = tamcli.explain(tamcli.fit(spec, past)).effects.partition_by("effect")
    slopes = [np.polyfit(curve["x"], curve["value"], 1)[0] for curve in curves]
    np.testing.assert_allclose(slopes, theirs.params[1:], rtol=1e-7)


def test_an_offset_is_an_exposure():
    frame = drawn(DRAWS["poisson"][1])
    past, future = ref.past_and_future(frame)
    theirs = sm.GLM(past["y"].to_numpy(), columns(past), sm.families.Poisson(), exposure=past["w"].to_numpy()).fit()
    found = ref.forecast(ref.make_spec(FREE + " + offset(log(w))", INPUTS, family="poisson"), frame)["forecast"]
    np.testing.assert_allclose(found, theirs.predict(columns(future), exposure=future["w"].to_numpy()), rtol=1e-6)


def test_a_penalised_poisson_fit_solves_its_score_equation():
    frame = drawn(DRAWS["poisson"][1])
    past, future = ref.past_and_future(frame)
    blocks = [ref.spline(past["x"], past["x"].to_numpy())]
    phi, rough, theta = ref.design(blocks), past.height * ref.penalty(blocks, [-2]), np.zeros(14)
    for _ in range(100):
        mean = np.exp(phi @ theta)
        gradient = phi.T @ (past["y"].to_numpy() - mean) - rough @ theta
        theta += 0.5 * np.linalg.lstsq(phi.T * mean @ phi + rough, gradient, rcond=1e-12)[0]
    expected = np.exp(ref.design([ref.spline(future["x"], past["x"].to_numpy())]) @ theta)
    found = ref.forecast(ref.make_spec("y ~ s(x, ap=-2, extrapolate='constant')", family="poisson"), frame)
    np.testing.assert_allclose(found["forecast"], expected, rtol=1e-6)


@pytest.mark.parametrize("pool", ["none", "full"])
@pytest.mark.parametrize("family", DRAWS)
def test_a_family_with_automatic_penalties_finds_the_mean(family, pool):
    frame = drawn(DRAWS[family][1], 4000)
    future = ref.past_and_future(frame, 100)[1]
    eta = (0.2 + 0.6 * future["x"] - 0.5 * future["u"]).to_numpy()
    spec = ref.make_spec("y ~ s(x) + s(u)", INPUTS, horizon=100, family=family, pool=pool)
    found = ref.forecast(spec, frame)["forecast"].to_numpy()
    error = DRAWS[family][0].link(found) - eta
    # A pooled model follows the recent level, which a few noisy rows have set.
    assert np.std(error) < 0.15
    assert abs(np.mean(error)) < (0.1 if pool == "none" else 0.8)


@pytest.mark.parametrize("ap", ["", ", ap=-30"])
@pytest.mark.parametrize(("family", "high"), [("poisson", 1e6), ("binomial", 1.0)])
def test_a_level_without_any_event_is_forecast_near_zero(family, high, ap):
    frame = ref.curve_frame().with_columns(y=(pl.col("g") == 1) * high)
    found = ref.forecast(ref.make_spec(f"y ~ c(g{ap})", ["g"], family=family), frame)["forecast"]
    np.testing.assert_allclose(found, ref.past_and_future(frame)[1]["y"], atol=0.01 * high)


def test_huber_is_close_to_statsmodels_converged_fit():
    frame = drawn(lambda rng, eta: eta + rng.standard_t(2, len(eta)))
    past, future = ref.past_and_future(frame)
    theirs = sm.RLM(past["y"].to_numpy(), columns(past), sm.robust.norms.HuberT()).fit()
    found = ref.forecast(ref.make_spec(FREE, INPUTS, loss="huber"), frame)["forecast"]
    np.testing.assert_allclose(found, theirs.predict(columns(future)), atol=0.02)


@pytest.mark.parametrize("loss", ["huber", "pinball"])
def test_wild_targets_barely_move_a_robust_fit(loss):
    frame, spec = ref.curve_frame(1000), ref.make_spec("y ~ s(x) + l(u) + c(g)", ("x", "u", "g"), loss=loss)
    spoilt = frame.with_columns(y=pl.when(pl.col("t") % 200 == 7).then(1e4).otherwise("y"))
    np.testing.assert_allclose(ref.forecast(spec, spoilt)["forecast"], ref.forecast(spec, frame)["forecast"], atol=0.1)


def test_pinball_loss_gives_the_quantile_regressions():
    frame = drawn(lambda rng, eta: eta + (4 + eta) * rng.exponential(size=len(eta)) / 4, 6000)
    past, future = ref.past_and_future(frame)
    found = ref.forecast(ref.make_spec(FREE, INPUTS, quantiles=[0.02, 0.1, 0.9, 0.98], loss="pinball"), frame)
    for name, level in {"q0.02": 0.02, "q0.1": 0.1, "forecast": 0.5, "q0.9": 0.9, "q0.98": 0.98}.items():
        theirs = sm.QuantReg(past["y"].to_numpy(), columns(past)).fit(level)
        np.testing.assert_allclose(found[name], theirs.predict(columns(future)), atol=0.06 if level > 0.9 else 0.015)


def test_a_median_passes_through_a_transform_without_correction():
    frame = drawn(lambda rng, eta: np.exp(eta + rng.normal(size=len(eta))), 4000)
    future = ref.past_and_future(frame)[1]
    found = ref.forecast(ref.make_spec("log(y) ~ x + u", INPUTS, loss="pinball"), frame)["forecast"]
    np.testing.assert_allclose(found, np.exp(0.2 + 0.6 * future["x"] - 0.5 * future["u"]), rtol=0.1)


@pytest.mark.parametrize(
    ("left", "settings", "error", "message"),
    [
        ("y", {"family": "poisson", "loss": "huber"}, tamcli.SpecError, "loss of its own"),
        ("log(y)", {"family": "gamma"}, tamcli.SpecError, "link of its own"),
        ("y", {"family": "poison"}, tamcli.SpecError, "Did you mean 'poisson'"),
        ("y", {"window": "3d"}, tamcli.SpecError, "plain integers"),
        ("y", {"family": "binomial"}, tamcli.DataError, "from 0 to 1, but the series reaches"),
    ],
)
def test_what_cannot_work_is_refused(left, settings, error, message):
    with pytest.raises(error, match=message):
        tamcli.fit(ref.make_spec(f"{left} ~ x", **settings), ref.curve_frame())
