"""With fixed penalties, the tuned solver gives what the equation gives."""

import numpy as np
import polars as pl
import pytest

import tamcli
from tamcli.models.additive import blocks, cells
from tamcli.models.additive.algebra import posterior
from tests.models.additive import reference as ref

INPUTS = ("x", "u", "g")


def formula(ap=-3, left="y"):
    return f"{left} ~ s(x, ap={ap}, extrapolate='constant') + l(u, ap=-2) + c(g, ap=-4)"


def dense(past, future, ap=-3, y=None, weights=None, rows=None):
    """The forecasts, and the training residuals."""

    def parts(frame):
        return [
            ref.spline(frame["x"], past["x"].to_numpy()),
            ref.line(frame["u"], past["u"].to_numpy()),
            ref.levels(frame["g"], [0, 1, 2]),
        ]

    y, phi = past["y"].to_numpy() if y is None else y, ref.design(parts(past))
    theta = ref.coefficients(phi, y, ref.penalty(parts(past), [ap, -2, -4]), weights, rows)
    return ref.design(parts(future)) @ theta, y - phi @ theta


@pytest.mark.parametrize("ap", [-30, -9, -3, 0, 6])
def test_penalties_from_very_weak_to_very_strong(ap):
    frame = ref.curve_frame()
    found = ref.forecast(ref.make_spec(formula(ap), INPUTS), frame)["forecast"]
    np.testing.assert_allclose(found, dense(*ref.past_and_future(frame), ap)[0], atol=1e-6)


def test_an_enormous_penalty_leaves_a_spline_its_straight_line():
    frame = ref.curve_frame()
    past, future = ref.past_and_future(frame)
    found = ref.forecast(ref.make_spec("y ~ s(x, ap=30, extrapolate='linear')"), frame)["forecast"]
    np.testing.assert_allclose(found, np.polyval(np.polyfit(past["x"], past["y"], 1), future["x"]), atol=1e-7)


@pytest.mark.parametrize("small_pieces", [False, True])
def test_ragged_series_with_groups_masks_and_weights(small_pieces, monkeypatch):
    if small_pieces:
        monkeypatch.setattr(cells, "MIN_CHUNK_ROWS", 64)
        monkeypatch.setattr(cells, "CHUNK_VALUES", 1)
        monkeypatch.setattr(blocks, "BLOCK_ROWS", 500)
    frames = [
        ref.curve_frame(n, seed).with_columns(id=pl.lit(str(seed)), t=pl.col("t") + 900 - n, h=pl.col("t") % 5 // 3)
        for seed, n in enumerate([900, 130, 410, 400])
    ]
    frame = pl.concat(frames).with_columns(
        y=pl.when(pl.col("t") % 11 > 0).then("y"), w=pl.col("w") * (pl.col("t") % 13 > 0)
    )
    spec = ref.make_spec(formula() + " | h", (*INPUTS, "h"), ["id"], schema={"weight": "w"})
    found = ref.forecast(spec, frame.sample(fraction=1, shuffle=True, seed=0))
    past, future = ref.past_and_future(frame)
    for (name, h), rows in future.partition_by("id", "h", as_dict=True).items():
        own = past.filter(pl.col("y").is_not_null(), pl.col("w") > 0, id=name, h=h)
        expected = dense(own, rows, weights=own["w"])[0]
        np.testing.assert_allclose(rows.join(found, on=["id", "t"]).sort("t")["forecast"], expected, atol=1e-8)


def test_collinear_and_constant_columns_change_nothing():
    frame = ref.curve_frame().with_columns(twice=2 * pl.col("x"), flat=pl.lit(5.0))
    past, future = ref.past_and_future(frame)
    spec = ref.make_spec(
        "y ~ l(x, ap=-40) + l(twice, ap=-40) + l(flat, ap=-40) + s(flat, ap=-40)", ("x", "twice", "flat")
    )
    expected = np.polyval(np.polyfit(past["x"], past["y"], 1), future["x"])
    np.testing.assert_allclose(ref.forecast(spec, frame)["forecast"], expected, atol=1e-8)


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
@pytest.mark.parametrize("settings", [{}, {"loss": "huber"}, {"loss": "pinball"}], ids=str)
def test_the_targets_units_do_not_matter(scale, shift, settings):
    frame, spec = ref.curve_frame(), ref.make_spec("y ~ s(x) + l(u) + c(g)", INPUTS, **settings)
    moved = ref.forecast(spec, frame.with_columns(y=pl.col("y") * scale + shift))["forecast"]
    np.testing.assert_allclose((moved - shift) / scale, ref.forecast(spec, frame)["forecast"], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "function", "mean"),
    [
        ("log", np.log, lambda mu, var: np.exp(mu + var / 2)),
        ("log1p", np.log1p, lambda mu, var: np.exp(mu + var / 2) - 1),
        ("sqrt", np.sqrt, lambda mu, var: mu**2 + var),
        ("asinh", np.arcsinh, lambda mu, var: np.sinh(mu) * np.exp(var / 2)),
    ],
)
def test_a_transforms_bias_is_corrected(name, function, mean):
    frame = ref.curve_frame(noise=1.5)
    past, future = ref.past_and_future(frame)
    mu, residuals = dense(past, future, y=function(past["y"].to_numpy()))
    found = ref.forecast(ref.make_spec(formula(left=f"{name}(y)"), INPUTS), frame)["forecast"]
    np.testing.assert_allclose(found, mean(mu, np.mean(residuals**2)), rtol=1e-8)


def test_a_window_trains_on_the_latest_rows_alone():
    frame = ref.curve_frame()
    past, future = ref.past_and_future(frame)
    found = ref.forecast(ref.make_spec(formula(), INPUTS, window=150), frame)["forecast"]
    np.testing.assert_allclose(found, dense(past.tail(150), future)[0], atol=1e-8)


def test_a_row_counts_half_as_much_with_each_halflife():
    frame = ref.curve_frame()
    past, future = ref.past_and_future(frame)
    weights = 0.5 ** (np.arange(past.height)[::-1] / 60)
    found = ref.forecast(ref.make_spec(formula(), INPUTS, halflife=60), frame)["forecast"]
    np.testing.assert_allclose(found, dense(past, future, weights=weights, rows=weights.sum())[0], atol=1e-8)


@pytest.mark.parametrize("width", [1, 2, 7, 64, 65, 150])
def test_the_blocked_inverse_is_the_inverse(width):
    rng = np.random.default_rng(width)
    gram, runs = (rows @ rows.mT for rows in rng.normal(size=(2, 3, width + 1, 2 * width + 2)))
    ridge = rng.uniform(size=(3, width))
    inverse = np.linalg.inv(gram[:, :-1, :-1] + ridge[:, None] * np.eye(width))
    beta, diagonal, trace = posterior(gram, ridge, runs)
    np.testing.assert_allclose(beta, np.einsum("cij,cj->ci", inverse, gram[:, :-1, -1]), atol=1e-10)
    np.testing.assert_allclose(diagonal, np.einsum("cii->ci", inverse))
    np.testing.assert_allclose(trace, np.einsum("cij,cji->c", inverse, runs[:, :-1, :-1]))


@pytest.mark.parametrize("pool", ["none", "full"])
def test_a_formula_too_large_for_memory_is_refused_with_the_term_to_shrink(pool):
    spec = ref.make_spec("y ~ l(x) + te(s(x, k=60), s(u, k=60)) | g, step", INPUTS, pool=pool)
    with pytest.raises(tamcli.SpecError, match=r"3,971 columns in each of 36 groups.*GiB.*Shrink te\(s\(x\), s\(u\)\)"):
        tamcli.fit(spec, ref.curve_frame())
