"""`tam explain`: its figures beside statsmodels and known answers, and what it prints."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import tamcli
from tests.models.additive import reference as ref


def test_a_lines_value_error_and_share_are_those_of_least_squares():
    frame = ref.curve_frame(2000)
    spec = ref.make_spec("y ~ l(x, ap=-30) + l(u, ap=-30)", ("x", "u"))
    curve = tamcli.explain(tamcli.fit(spec, frame)).effects.filter(effect="l(u)")
    theirs = sm.OLS(frame["y"].to_numpy(), sm.add_constant(frame.select("x", "u").to_numpy())).fit()
    distance = curve["x"].to_numpy() - frame["u"].mean()
    np.testing.assert_allclose(curve["value"], theirs.params[2] * distance, atol=1e-8)
    np.testing.assert_allclose(curve["se"], theirs.bse[2] * abs(distance), rtol=1e-6)
    share = theirs.params[2] * np.cov(frame["u"], frame["y"])[0, 1] / frame["y"].var()
    assert curve.select("share", "edf", "penalty").row(0) == pytest.approx((share, 1, -30), abs=1e-6)


def test_a_splines_degrees_of_freedom_are_the_trace_of_its_hat_matrix():
    frame = ref.curve_frame()
    blocks = [ref.spline(frame["x"], frame["x"].to_numpy())]
    phi = ref.design(blocks)
    hat = phi @ np.linalg.pinv(phi.T @ phi + frame.height * ref.penalty(blocks, [-2]), 1e-11) @ phi.T
    effects = tamcli.explain(tamcli.fit(ref.make_spec("y ~ s(x, ap=-2)"), frame)).effects
    assert effects["edf"][0] == pytest.approx(np.trace(hat) - 1, abs=1e-3)


def test_diagnostics_find_correlated_errors_a_biased_series_and_inputs_out_of_range():
    rng, time = np.random.default_rng(0), np.arange(3000)
    noise = np.convolve(rng.normal(size=3001), [1, 1], "valid")
    x = np.where((time >= 1000) & (time % 4 == 0), 2, rng.uniform(0.1, 0.9, 3000))
    x[:2] = 0, 1
    frame = pl.concat(
        pl.DataFrame({"id": name, "t": time, "x": x, "y": 9 * x + noise + shift * (time >= 1000)})
        for name, shift in (("steady", 0), ("moved", 5))
    )
    model = tamcli.fit(ref.make_spec("y ~ x", series=["id"], horizon=1), frame, until=999)
    found = tamcli.explain(model, frame).diagnostics.filter(period="new")
    lags = dict(found.filter(check="autocorrelation").select("level", "value").rows())
    assert (lags["1"], lags["2"]) == pytest.approx((0.5, 0), abs=0.07)
    bias = dict(found.filter(name="series").select("level", "value").rows())
    assert bias == pytest.approx({"id=steady": 0, "id=moved": -5}, abs=0.3)
    assert found.filter(check="out-of-range", name="x").select("value", "low", "high").row(0) == (0.25, 0, 1)


def test_the_command_prints_each_part_of_a_stack_and_writes_the_frames(tam, tmp_path):
    frame = ref.curve_frame()
    frame.write_parquet("data.parquet")
    network = {"kind": "tft", "hidden": 8, "heads": 2, "batches": 12, "members": 1}
    spec = ref.make_spec("y ~ s(x) + u", ("x", "u"), horizon=2)
    spec = spec | {"models": spec["models"] | {"net": network}, "stack": ["opera"]}
    tamcli.save_model(tamcli.fit(spec, frame, until=349), "model.tam")
    printed = tam("explain", "model.tam", "data.parquet", "-o", "out").stdout
    headings = ["s(x)", "past inputs", "future inputs", "parameters", "crossing_rate", "Weights of opera", "baseline"]
    assert [heading for heading in headings if heading not in printed] == []
    expected = tamcli.explain("model.tam", frame)
    for name, table in expected.frames.items():
        assert pl.read_parquet(tmp_path / "out" / f"{name}.parquet").equals(table)
    terms = pl.DataFrame(json.loads(tam("explain", "model.tam", "--json").stdout)["effects"])
    for group in ("past inputs", "future inputs"):
        assert terms.filter(group=group)["share"].sum() == pytest.approx(1, abs=1e-5)
