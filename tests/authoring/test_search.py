from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

import tamcli
from tamcli.authoring.arena import Arena
from tamcli.authoring.finals import Holdout
from tamcli.authoring.folds import make_folds
from tamcli.effects.formula import compile_formula
from tamcli.engine.period import choose_period
from tamcli.spec.spec import BacktestSettings
from tests.frames import daily, day, job_of, naive_spec, spec

INPUTS = {"inputs": {"x": "known-future", "z": "known-future", "junk": "known-future"}}
TEST = {"start": str(day(800))}


def interacting(seed=0):
    rng = np.random.default_rng(seed)
    x, z, junk = rng.uniform(-2, 2, (3, 900))
    return daily(900).with_columns(x=x, z=z, junk=junk, y=50 + 4 * np.sin(2 * x) * z + 2 * z + rng.normal(0, 0.5, 900))


def search(formula, data, **more):
    return tamcli.search(spec(formula, 1, INPUTS, backtest=TEST, **more), data, generations=3, experts=1)


def rmse(result, data):
    return tamcli.backtest(result.spec, data).metrics.filter(pl.col("model") != "seasonal_naive")["rmse"][-1]


def test_auto_finds_an_interaction_and_reaches_the_noise():
    result = search("y ~ auto()", interacting())
    assert rmse(result, interacting()) < 0.65


def test_it_is_repeatable_and_never_sees_the_backtest_period():
    data = interacting()
    spoilt = data.with_columns(
        pl.when(pl.col("time") >= day(800)).then(-1e6).otherwise(name).alias(name) for name in "xyz"
    )
    assert search("y ~ AutoPipe(x, z)", data).draft.text == search("y ~ AutoPipe(x, z)", spoilt).draft.text


def test_auto_with_variables_uses_no_others():
    formula = search("y ~ auto(z, junk)", interacting()).spec.models["tam"].formula
    assert "(z" in formula
    assert "(x" not in formula
    assert "(y" not in formula


def test_a_weak_spec_gains_an_expert_and_keeps_its_own_layers():
    result = search("y ~ l(z)", interacting(), stack=["kalman", {"kind": "conformal", "gamma": 0}])
    written = yaml.safe_load(result.draft.text)
    assert written["models"]["tam"] == {"formula": "y ~ l(z)"}
    assert written["stack"][-2:] == [
        {"kind": "opera", "loss": "absolute", "of": ["kalman", "found"]},
        {"kind": "conformal", "gamma": 0},
    ]
    assert rmse(result, interacting()) < 0.7


def test_a_spec_that_nothing_beats_comes_back_as_it_was(tam):
    oracle = interacting().with_columns(vendor=pl.col("y") + 0.01 * pl.col("junk"))
    settings = spec(None, 1, {"inputs": {"x": "known-future", "vendor": "known-future"}}, backtest=TEST)
    text = "# Mine.\n" + yaml.safe_dump(settings | {"models": {"vendor": {"kind": "external", "column": "vendor"}}})
    Path("spec.yaml").write_text(text)
    oracle.write_parquet("data.parquet")
    assert "Nothing beat" in tam("search", "spec.yaml", "data.parquet", "--generations", 1).stdout
    assert Path("best.yaml").read_text() == text


def test_only_search_accepts_auto():
    with pytest.raises(tamcli.SpecError, match="only tam search"):
        tamcli.load_spec(spec("y ~ auto()"))
    with pytest.raises(tamcli.LeakageError):
        search("y ~ auto(y)", interacting())


@pytest.mark.parametrize("length", [3, 12])
def test_too_little_history_is_a_clear_error(length):
    with pytest.raises(tamcli.TamError, match="history"):
        tamcli.search(spec("y ~ auto()"), daily(length), generations=1)


def test_a_score_from_cached_blocks_equals_plain_least_squares_on_each_fold():
    data = interacting()
    job, panel = job_of(spec("y ~ x", 1, INPUTS), data)
    folds = make_folds(compile_formula("y ~ x + z + junk", job.scope), False, job, panel, np.random.default_rng(0))
    arena = Arena(folds, "y")
    terms = [("l(x, ap=-30)",), ("l(z, ap=-30)",)]
    arena.score([terms[1], ("s(junk)",)], {})

    design, y = np.column_stack([np.ones(900), data["x"], data["z"]]), data["y"].to_numpy()
    errors = [
        y[cut : cut + 150] - design[cut : cut + 150] @ np.linalg.lstsq(design[1:cut], y[1:cut])[0] for cut in (600, 750)
    ]
    naive = np.abs(y[600:] - y[593:-7]).sum()
    assert arena.score(terms, {}).error == pytest.approx(np.abs(np.concatenate(errors)).sum() / naive, rel=1e-6)


def test_a_long_lone_series_has_its_holdout_errors_on_its_own_scale():
    times = pl.datetime_range(datetime(2020, 1, 1), datetime(2024, 12, 31, 23, 30), "30m", eager=True)
    frame = pl.DataFrame({"time": times, "y": 3.0 * np.arange(len(times))})
    settings = naive_spec(48, every="1d")
    job, panel = job_of(settings, frame)
    errors, _ = Holdout(panel, choose_period(job, panel, BacktestSettings(), None, None, None, None)).errors(settings)
    assert errors.height > 17_000
    assert errors["error seasonal_naive"].to_numpy() == pytest.approx(-1)
