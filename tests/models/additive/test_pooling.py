"""Series that share a model, each on its own scale."""

import numpy as np
import polars as pl
import pytest

import tamcli
from tamcli.models.additive import blocks, drawing, pooled
from tests.models.additive import reference as ref

INPUTS = {"x": "known-future", "price": "known-future", "size": "static"}
FORMULA = "y ~ s(x) + l(price) + l(mean(y, 12))"


def shops(count=40, length=60, seed=0, spread=0.0, noise=0.05):
    """Of very different sizes and prices, which all answer alike to x and to a cut in price, but for `spread`."""
    rng = np.random.default_rng(seed)
    level, usual, size = (
        10 ** rng.uniform(0, 4, (count, 1)),
        10 ** rng.uniform(0, 2, (count, 1)),
        rng.random((count, 1)),
    )
    x, cut = rng.uniform(-2, 2, (count, length)), rng.uniform(0.8, 1, (count, length))
    mean = level * (1 + 0.1 * np.sin(2 * x) + 0.1 * spread * rng.normal(size=(count, 1)) * x - (cut - 0.9))
    columns = {"id": np.arange(count)[:, None], "t": np.arange(length), "x": x, "price": usual * cut, "size": size}
    columns |= {"level": level, "mean": mean, "y": mean + noise * level * rng.normal(size=x.shape)}
    return pl.DataFrame({name: np.broadcast_to(values, x.shape).ravel() for name, values in columns.items()})


def spec_of(formula=FORMULA, **settings):
    return ref.make_spec(formula, INPUTS, ["id"], horizon=4, **settings)


def error(found, frame):
    """From the true mean, as a share of each series' level."""
    rows = found.join(frame, on=["id", "t"])
    return ((rows["forecast"] - rows["mean"]).abs() / rows["level"]).mean()


def test_pooling_is_the_equation_on_rows_measured_by_plain_loops():
    rng = np.random.default_rng(0)
    y, x = rng.normal(size=(2, 3, 90))
    y = (y + x) * [[1], [50], [0.01]]  # With both signs, so that no series' scale leans on the others'.
    frame = pl.DataFrame({"id": np.repeat(range(3), 90), "t": np.tile(range(90), 3), "x": x.ravel(), "y": y.ravel()})
    rows = []
    for series in range(3):
        for time in range(2, 90):
            past = y[series, :time]
            scale = np.abs(np.diff(past[-49:])).mean() * min((time - 1) / 5, 1)
            level = past[-4:].mean()
            rows.append(
                [time, x[series, time], (past[-1] - level) / scale, (y[series, time] - level) / scale, level, scale]
            )
    time, inputs, last, target, level, scale = np.array(rows).T
    phi, past = np.column_stack([np.ones(len(rows)), inputs, last]), time < 89
    weights = (20 / np.maximum(20, np.maximum(abs(target), abs(last)))) ** 2
    theta = ref.coefficients(phi[past], target[past], np.zeros((3, 3)), weights[past])
    spec = ref.make_spec("y ~ l(x, ap=-30) + l(last(y), ap=-30)", series=["id"], horizon=1, pool="full")
    np.testing.assert_allclose(ref.forecast(spec, frame)["forecast"], (level + scale * (phi @ theta))[~past], rtol=1e-8)


@pytest.mark.parametrize(
    ("left", "settings"),
    [("y", {}), ("y", {"loss": "huber"}), ("y", {"loss": "pinball"}), ("log(y)", {}), ("y", {"family": "gamma"})],
)
def test_short_series_forecast_better_together(left, settings):
    frame = shops(length=30)
    formula = f"{left} ~ s(x) + l(price) + l(mean({left}, 12))"
    alone, together = (
        error(ref.forecast(spec_of(formula, pool=pool, **settings), frame), frame) for pool in ("none", "full")
    )
    assert together < 0.8 * alone


@pytest.mark.parametrize("left", ["y", "log(y)"])
@pytest.mark.parametrize("pool", ["full", "partial"])
def test_a_series_units_and_currency_change_only_its_own_forecasts_units(pool, left):
    frame, spec = shops(), spec_of(f"{left} ~ s(x) + l(price) + l(log(last(y)))", pool=pool)
    factor = pl.when(id=3).then(1000).otherwise(1)
    moved = ref.forecast(spec, frame.with_columns(pl.col("y", "price") * factor)).select(pl.col("forecast") / factor)
    np.testing.assert_allclose(moved["forecast"], ref.forecast(spec, frame)["forecast"], rtol=1e-5)


def test_partial_pooling_follows_series_that_differ_and_costs_little_where_none_does():
    errors = {}
    for spread in (0, 1):
        frame = shops(length=120, spread=spread)
        for pool in ("full", "partial"):
            errors[spread, pool] = error(ref.forecast(spec_of(pool=pool), frame), frame)
    assert errors[1, "partial"] < 0.6 * errors[1, "full"]
    assert errors[0, "partial"] < 1.05 * errors[0, "full"]


@pytest.mark.parametrize("history", [1, 3, 20])
def test_a_series_that_is_new_gets_the_shared_model(history):
    frame = shops(80)
    young = frame.filter(pl.col("id") >= 40, pl.col("t") >= 56 - history)
    full, partial = (
        tamcli.predict(
            tamcli.fit(spec_of(pool=pool), ref.hidden(frame.filter(pl.col("id") < 40), 4)), ref.hidden(young, 4)
        )
        for pool in ("full", "partial")
    )
    assert set(full["status"]) == {"new-series"}
    np.testing.assert_allclose(partial["forecast"], full["forecast"])
    newest = young.filter(t=55).select("id", forecast="y").join(full.select("id", "t"), on="id")
    assert error(full, frame) < 0.85 * error(newest, frame)


def test_a_lag_that_a_young_series_lacks_does_not_cost_it_the_model():
    frame = shops().filter((pl.col("id") > 0) | (pl.col("t") >= 48))
    found = ref.forecast(spec_of(FORMULA + " + lag(y, 20) + lag(x, 20)", pool="full"), frame).filter(id=0)
    assert set(found["status"]) == {"short-history"}
    assert found["forecast"].n_unique() == 4
    assert error(found, frame) < 0.06


def test_a_static_input_tells_series_apart():
    frame = shops().with_columns(pl.col("y", "mean") + 0.2 * pl.col("level") * (pl.col("size") - 0.5) * pl.col("x"))
    without, with_it = (spec_of(FORMULA + more, pool="full") for more in ("", " + te(l(size), l(x))"))
    assert error(ref.forecast(with_it, frame), frame) < 0.75 * error(ref.forecast(without, frame), frame)


def test_a_lone_series_is_followed_to_a_level_that_training_never_saw():
    frame = ref.curve_frame(900).with_columns(y=pl.col("y") + 500 * (pl.col("t") > 600))
    spec = ref.make_spec("y ~ s(x) + l(u) + c(g) + s(mean(y, 12)) | step", ("x", "u", "g"), pool="full")
    found = tamcli.predict(tamcli.fit(spec, frame.head(600)), ref.hidden(frame))
    np.testing.assert_allclose(found["forecast"], frame["y"].tail(ref.AHEAD), atol=1.2)


@pytest.mark.parametrize("settings", [{}, {"loss": "huber"}, {"family": "poisson"}], ids=str)
def test_zeros_and_spikes_spoil_no_other_series(settings):
    frame, t = shops(), pl.col("t")
    odd = [0 * t, (t == 55) * 1e9, (t == 30) * 1e3 + (t == 3) * 1e-6, t % 9 // 8]
    others = [frame.filter(id=0).with_columns(id=pl.lit(100 + i, pl.Int64), y=y.cast(float)) for i, y in enumerate(odd)]
    spec = spec_of(pool="full", **settings)
    found = ref.forecast(spec, pl.concat([frame, *others]))
    assert error(found, frame) < 1.25 * error(ref.forecast(spec, frame), frame)
    assert found.filter(id=100)["forecast"].abs().max() < 0.1
    assert found.filter(id=103)["forecast"].abs().max() < 1


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [({}, 1e-9), ({"loss": "huber"}, 5e-3), ({"loss": "pinball"}, 0.03), ({"family": "gamma"}, 1e-3)],
    ids=str,
)
def test_blocks_of_series_add_up_to_the_whole(settings, tolerance, monkeypatch):
    # One rare group, and a signed target or a family, so that what the pilot alone decides has no bearing.
    frame = shops(60).with_columns(size=(pl.col("id") == 7) * 1.0)
    formula = "y ~ l(x, ap=-30) + l(lag(x, 1), ap=-30)" + " | size" * (not settings)
    if "family" not in settings:
        frame = frame.with_columns(y=pl.col("y") - pl.col("level"))
    spec = spec_of(formula, pool="full", **settings) | {"horizon": 1}
    whole = ref.forecast(spec, frame)
    monkeypatch.setattr(pooled, "PILOT_ROWS", 1500)
    assert frame.height > 2 * pooled.PILOT_ROWS
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 400)
    difference = (ref.forecast(spec, frame)["forecast"] - whole["forecast"]).abs() / frame.filter(t=0)["level"]
    assert difference.max() < tolerance


@pytest.mark.parametrize("rare", ["size", "price"])
def test_a_sample_of_many_series_is_nearly_as_good_and_misses_no_rare_level(rare, monkeypatch):
    is_rare = (pl.col("id") == 7) & ((pl.col("t") % 3 == 0) | (rare == "size"))
    frame = shops(300).with_columns((is_rare * 1.0).alias(rare))
    spec = spec_of(f"y ~ s(x, k=4) | {rare}", pool="full")
    monkeypatch.setattr(pooled, "PILOT_ROWS", 4000)
    whole = ref.forecast(spec, frame)
    monkeypatch.setattr(drawing, "LEAST_SERIES", 60)
    monkeypatch.setattr(drawing, "ROWS_PER_COEFFICIENT", 1)
    sampled = ref.forecast(spec, frame)
    assert set(sampled["status"]) == {"ok"}
    assert 0 < abs(error(sampled, frame) / error(whole, frame) - 1) < 0.02


def test_the_model_file_of_a_full_pool_does_not_grow_with_coefficients():
    sizes = [sum(a.nbytes for a in tamcli.fit(spec_of(pool="full"), shops(n)).learnt["m"].values()) for n in (20, 220)]
    assert sizes[1] - sizes[0] == 200
