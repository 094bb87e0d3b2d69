import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import yaml

import tamcli
from tamcli.data.arrays import within
from tamcli.models.explanation import Inquiry
from tamcli.models.networks import runtime, training
from tamcli.models.networks.tft.windows import Windows, columns, learn_encoding
from tamcli.models.registry import MODELS
from tests.frames import daily, day, job_of, spec

QUICK = {
    "dense": {"hidden": [32], "batches": 300, "batch_size": 128, "members": 1, "lr": 0.01},
    "tft": {"hidden": 8, "heads": 2, "batches": 150, "members": 1, "lr": 0.02, "lookback": 7},
    "neural": {"formula": "y ~ c(day_of_week) + n(x, n_neurons=8)", "batches": 100},
}
NOISE = ["a", "b", "c"]
each_kind = pytest.mark.parametrize("kind", QUICK)
each_deep_kind = pytest.mark.parametrize("kind", ["dense", "tft"])


def network_spec(kind, settings=(), **more):
    models = {"net": {"kind": kind, **QUICK[kind], **dict(settings)}}
    return spec(None, **{"horizon": 3, "models": models, "calibrate": False} | more)


def tiny_spec(kind, settings=(), **more):
    return network_spec(kind, {"batches": 4, **dict(settings)}, **more)


def explained(model, frame=None):
    inquiry = Inquiry(model.job, model.levels)
    if frame is not None:
        _, panel = job_of(model.spec, frame)
        origins = panel.last[0] - np.arange(10, 60)
        inquiry = replace(inquiry, panel=panel, rows=model.job.rows(0 * origins, origins))
    return model.plan.models["net"].explain(model.learnt["net"], inquiry)


@pytest.fixture(scope="module", params=["dense", "tft"])
def among_noise(request):
    """A model of y = 50 + 3x + a weekly season + N(0, 1), which is also given three inputs of pure noise."""
    random = np.random.default_rng(1)
    frame = daily(1500).with_columns(**{name: pl.Series(random.normal(size=1500)) for name in NOISE})
    settings = network_spec(request.param, schema={"inputs": dict.fromkeys([*NOISE, "x"], "known-future")})
    return tamcli.fit(settings, frame, until=day(1199)), frame


def test_forecasts_come_near_the_noise_and_quantiles_cover(among_noise):
    model, frame = among_noise
    job, panel = job_of(model.spec, frame)
    origins = panel.first[0] + np.arange(1199, 1496, 3)
    rows = job.rows(0 * origins, origins)
    forecast = model.plan.models["net"].predict(model.learnt["net"], job, panel, rows)
    actual = frame["y"].to_numpy()[rows.time - panel.first[0]]
    assert np.std(actual) > 3.4
    assert np.sqrt(np.mean((forecast.point - actual) ** 2)) < 1.6
    assert 0.65 < np.mean((forecast.quantiles[:, 0] < actual) & (actual < forecast.quantiles[:, 2])) < 0.9
    np.testing.assert_equal(forecast.point, np.median(forecast.quantiles, axis=1))


@pytest.mark.parametrize("with_data", [False, True])
def test_the_one_useful_input_is_found_among_noise(among_noise, with_data):
    model, frame = among_noise
    terms = explained(model, frame if with_data else None).terms
    shares = dict(terms.filter(pl.col("group").is_in(["inputs", "future inputs"])).select("effect", "share").rows())
    assert shares["x"] > 3 * max(shares[name] for name in NOISE)
    assert sum(shares.values()) == pytest.approx(1, abs=1e-5)


def test_explain_counts_parameters_and_shows_training_and_attention(among_noise):
    model, _ = among_noise
    explanation, learnt = explained(model), model.learnt["net"]
    counts = dict(explanation.terms.filter(group="parameters").select("effect", "value").rows())
    assert sum(counts.values()) == sum(weight.size for weight in within(learnt, "member0/weights").values())
    assert 0 <= explanation.terms.filter(effect="crossing_rate")["value"].item() < 0.1
    losses = explanation.curves.filter(effect="training loss")["value"]
    assert losses[-1] < 0.6 * losses[0]
    if model.plan.models["net"].kind == "dense":
        assert counts["head"] == 32 * 3 + 3
    else:
        assert counts["encoder"] == 2 * (4 * 8 * 8 + 4 * 8)
        attention = explanation.curves.filter(effect="attention by lag")
        assert attention["x"].to_list() == list(range(7 + 3))
        assert attention["value"].sum() == pytest.approx(1, abs=1e-5)


def test_training_a_term_finds_what_frozen_neurons_miss_and_the_model_stays_additive():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (4, 1500))
    y = 3 * np.sin(3 * (x[0] + x[1] - x[2])) + 2 * x[3] + random.normal(0, 0.3, 1500)
    inputs = {f"x{i}": column for i, column in enumerate(x)}
    frame, formula = pl.DataFrame({"time": range(1500), "y": y, **inputs}), "y ~ l(x3) + n(x0, x1, x2, n_neurons=24)"
    models = {
        "frozen": {"formula": formula},
        "net": {"kind": "neural", "formula": formula, "batches": 1200, "epochs": 400},
    }
    settings = spec(None, 1, {"inputs": dict.fromkeys(inputs, "known-future")}, models=models, calibrate=False)
    model = tamcli.fit(settings, frame, until=1199)
    job, panel = job_of(settings, frame)
    rows = job.rows(np.zeros(300, int), np.arange(1199, 1499))
    frozen, trained = (
        entry.predict(model.learnt[name], job, panel, rows, True) for name, entry in model.plan.models.items()
    )
    assert np.std(frozen.point - y[1200:]) > 1.2
    assert np.std(trained.point - y[1200:]) < 0.45
    assert np.polyfit(x[3, 1200:], trained.parts[:, 0], 1)[0] == pytest.approx(2, abs=0.1)
    assert np.ptp(trained.point - trained.parts.sum(1)) < 1e-9
    assert explained(model).curves.filter(effect="validation loss").height


@pytest.mark.parametrize("method", [{"family": "poisson"}, {"pool": "partial", "loss": "pinball"}])
def test_neural_trains_under_other_losses_and_pooling(method):
    def counts(seed):
        frame = daily(400, seed, shop=seed)
        return frame.with_columns(
            y=pl.Series(np.random.default_rng(seed).poisson(20 + 30 * np.abs(frame["x"].to_numpy())))
        )

    settings = network_spec("neural", method, schema={"series": "shop"})
    rows = tamcli.backtest(settings, pl.concat([counts(0), counts(1)]), start=day(340)).forecasts
    assert (rows["forecast"] - rows["actual"]).std() < 0.55 * rows["actual"].std()


def test_the_decoder_is_given_no_observed_past_input_and_the_encoder_nothing_unpublished():
    frame = daily(40).with_columns(y=pl.int_range(40), price=pl.int_range(40) ** 2, size=1.0)
    inputs = {"x": "known-future", "price": {"kind": "observed-past", "delay": 2}, "size": "static"}
    job, panel = job_of(tiny_spec("tft", schema={"inputs": inputs}), frame)
    model = MODELS["tft"](lookback=4, calendar=[], seasonal=False)
    learnt = learn_encoding(model, job, panel, 1)
    names = {part: [name for name, _ in found] for part, found in columns(job, learnt).items()}
    assert names == {"static": ["size"], "past": ["y", "x", "price"], "future": ["step", "x"]}

    given = Windows(model, job, panel, learnt).cut(np.array([0]), panel.first + 20, np.array([18.0]), np.array([2.0]))
    (x_mean, x_spread), (mean, spread) = learnt["scalings0"][0], learnt["scalings1"][0]
    np.testing.assert_allclose(18 + 2 * np.sinh(given.past[0, :, 0]), [17, 18, 19, 20], rtol=1e-5)
    np.testing.assert_allclose(mean + spread * given.past[0, :, 2], np.array([15, 16, 17, 18]) ** 2, rtol=1e-5)
    np.testing.assert_allclose(x_mean + x_spread * given.future[0, 0, :, 1], frame["x"][21:24], atol=1e-5)


@each_deep_kind
def test_forecasts_scale_with_the_target(kind):
    frame = daily(future=3)
    model = tamcli.fit(tiny_spec(kind, {"batches": 30}), frame)
    small, large = (tamcli.predict(model, frame.with_columns(pl.col("y") * size))["q0.9"] for size in (1, 1e9))
    np.testing.assert_allclose(large, 1e9 * small, rtol=1e-5)


@each_deep_kind
def test_an_unseen_level_is_flagged_and_forecast(kind):
    frame = daily(future=3).with_columns(event=pl.when(pl.col("x") > 0).then(pl.lit("fair")).otherwise(pl.lit("none")))
    model = tamcli.fit(tiny_spec(kind, schema={"inputs": {"event": "known-future"}}), frame)
    novel = frame.with_columns(event=pl.when(time=day(118)).then(pl.lit("strike")).otherwise("event"))
    forecast = tamcli.predict(model, novel)
    assert forecast["status"].to_list() == ["ok", "new-level", "ok"]
    assert forecast["forecast"].is_between(40, 60).all()


@each_deep_kind
@pytest.mark.parametrize("quantiles", [[], [0.05, 0.95]])
def test_the_point_is_the_median_whatever_quantiles_are_asked_for(kind, quantiles):
    frame = daily(future=3)
    forecast = tamcli.predict(tamcli.fit(tiny_spec(kind, {"batches": 20}, quantiles=quantiles), frame), frame)
    assert forecast.columns[3:-1] == ["forecast", *(f"q{level}" for level in quantiles)]
    low, high = (forecast[f"q{level}"] for level in quantiles) if quantiles else (40, 60)
    assert ((low < forecast["forecast"]) & (forecast["forecast"] < high)).all()


@each_deep_kind
@pytest.mark.parametrize("values", [[5.0] * 30, [1.0, 2.0], [3.0, 1.0, 4.0, 1.0, 5.0, 9.0]])
def test_too_little_to_learn_from_still_gives_a_sane_forecast(kind, values):
    frame = pl.DataFrame({"time": range(len(values)), "y": values})
    model = tamcli.fit(tiny_spec(kind, schema={"inputs": {}}), frame)
    assert tamcli.predict(model, frame)["forecast"].is_between(min(values), max(values)).all()
    assert explained(model).notes


def test_dense_anchors_a_random_walk_on_its_newest_values_and_noise_on_its_weekly_mean():
    noise = np.random.default_rng(0).normal(size=1500)
    for y, anchor in ((noise.cumsum(), 3), (noise, 7)):
        model = tamcli.fit(tiny_spec("dense"), daily(1500).with_columns(y=y))
        assert model.learnt["net"]["anchor"] == anchor


def test_dense_reads_a_list_of_formula_variables_and_refuses_a_leak():
    model = tamcli.fit(tiny_spec("dense", {"inputs": ["x", "seasonal(y, 1w, 4)"], "lookback": 0}), daily())
    assert set(model.learnt["net"]["names"]) == {"step", "x", "seasonal(y, 1w, 4)"}
    with pytest.raises(tamcli.LeakageError, match=r"lag\(y, 1\) would leak"):
        tamcli.load_spec(tiny_spec("dense", {"inputs": ["auto", "lag(y, 1)"]}))


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("tft", {"hidden": 10, "heads": 4}, "multiple of heads"),
        ("tft", {"lookback": "90m"}, "not a whole number of steps"),
        ("dense", {"budget": 30}, "such as 30s"),
        ("dense", {"lookbak": 3}, "Did you mean 'lookback'"),
        ("neural", {"formula": "y ~ l(x)"}, r"no n\(\) term"),
    ],
)
def test_wrong_settings_name_their_fix(kind, settings, message):
    with pytest.raises(tamcli.SpecError, match=message):
        tamcli.fit(tiny_spec(kind, settings), daily())


@each_deep_kind
def test_all_targets_masked_is_an_error(kind):
    job, panel = job_of(tiny_spec(kind), daily())
    with pytest.raises(tamcli.DataError, match="Every 'y' is missing"):
        MODELS[kind]().fit(job, replace(panel, columns=panel.columns | {"y": panel.target * np.nan}))


@each_deep_kind
def test_the_model_file_holds_weights_by_name_and_refuses_ones_that_do_not_fit(kind, tmp_path):
    frame = daily(future=3)
    model = tamcli.fit(tiny_spec(kind), frame)
    tamcli.save_model(model, tmp_path / "model.tam")
    assert any("member0/weights/head.weight" in name for name in zipfile.ZipFile(tmp_path / "model.tam").namelist())
    assert tamcli.predict(tmp_path / "model.tam", frame).equals(tamcli.predict(model, frame))
    model.learnt["net"]["member0/weights/head.weight"] = np.zeros((2, 2), np.float32)
    with pytest.raises(tamcli.ModelFileError, match=r"head.weight has the shape \(2, 2\)"):
        tamcli.predict(model, frame)


def test_a_changed_input_kind_is_refused_at_serving_time(tam, tmp_path):
    daily().write_parquet(tmp_path / "data.parquet")
    for name, kind in (("trained", "known-future"), ("served", "observed-past")):
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(tiny_spec("tft", schema={"inputs": {"x": kind}})))
    tam("fit", "trained.yaml", "data.parquet", "-o", "model.tam")
    output = tam("schema-check", "served.yaml", "--model", "model.tam", status=1).output
    assert "'x' is observed-past in the spec, but was known-future" in output


def test_ctrl_c_during_training_leaves_the_old_model_file(tam, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    daily().write_parquet(tmp_path / "data.parquet")
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(tiny_spec("dense")))
    tam("fit", "spec.yaml", "data.parquet", "-o", "model.tam")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(training.Trainer, "_settle", interrupt)
    tam("fit", "spec.yaml", "data.parquet", "-o", "model.tam", status=130)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@each_kind
def test_a_missing_device_or_torch_says_what_to_do(kind, monkeypatch):
    with pytest.raises(tamcli.UsageError, match=r"no device 'cuda:99'.*--device cpu"):
        tamcli.fit(tiny_spec(kind), daily(), device="cuda:99")
    monkeypatch.setattr(runtime, "find_spec", lambda name: None)
    with pytest.raises(tamcli.UsageError, match=f"'{kind}' needs PyTorch.*pip install"):
        tamcli.fit(tiny_spec(kind), daily())


def test_torch_is_imported_neither_to_load_a_spec_nor_to_run_a_neural_model(tmp_path):
    frame = daily(future=3)
    frame.write_parquet(tmp_path / "data.parquet")
    tamcli.save_model(tamcli.fit(tiny_spec("neural"), frame), tmp_path / "model.tam")
    loads = "; ".join(f"tamcli.load_spec({tiny_spec(kind)})" for kind in QUICK)
    code = f"import sys, tamcli; {loads}; tamcli.predict('model.tam', 'data.parquet'); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize(("horizon", "windows"), [(48, 32), (200, 8)])
def test_a_long_horizon_takes_fewer_windows_to_a_batch(horizon, windows, monkeypatch):
    from tamcli.models.networks.tft import network

    shapes, loss = [], network.pinball_loss
    monkeypatch.setattr(network, "pinball_loss", lambda *given: shapes.append(given[1].shape) or loss(*given))
    frame = pl.DataFrame({"time": range(600), "y": np.random.default_rng(0).normal(size=600)})
    models = {"net": {"kind": "tft", "hidden": 4, "heads": 1, "batches": 2, "members": 1, "validation": 0}}
    schema = {"time": "time", "target": "y"}
    tamcli.fit({"schema": schema, "horizon": horizon, "calibrate": False, "models": models}, frame)
    assert set(shapes) == {(windows, horizon)}
