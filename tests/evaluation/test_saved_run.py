from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import stdtr

from tamcli.errors import UsageError
from tamcli.evaluation.backtest import evaluate
from tamcli.evaluation.gates import LOSSES, Gate
from tamcli.evaluation.significance import block_count, p_value_of_excess, student_tail
from tests.evaluation.trials import make_trial, with_columns


@pytest.fixture
def save(tmp_path):
    def saved(trial, change=lambda frame: frame):
        change(evaluate(trial, {}).forecasts).write_parquet(tmp_path / "forecasts.parquet")
        return tmp_path

    return saved


@pytest.mark.parametrize("freedom", [3, 4, 11])
def test_student_tail_matches_scipy(freedom):
    for t in (-1e12, -2.0, 0.0, 0.7, 2.4, 30.0):
        assert student_tail(t, freedom) == pytest.approx(stdtr(freedom, -t), abs=1e-6)


@pytest.mark.parametrize(("origins", "memory"), [(8, 0.0), (40, 0.6), (365, 0.9)])
def test_correlated_noise_fails_about_as_often_as_the_significance_says(origins, memory):
    errors = np.random.default_rng(1).normal(size=(origins, 2, 600))
    for origin in range(1, origins):
        errors[origin] = memory * errors[origin - 1] + np.sqrt(1 - memory**2) * errors[origin]
    p_values = np.array([p_value_of_excess(*np.abs(pair), block_count(origins)) for pair in errors.T])
    assert 0.02 < np.mean(p_values < 0.05) < 0.085


def test_the_same_run_passes_the_default_gate(save):
    (gate,) = evaluate(make_trial(), {}, save(make_trial())).gates
    assert (gate.name, gate.status, gate.value) == ("mae max_vs_baseline 1.01", "passed", pytest.approx(1))


def test_a_steady_regression_fails_and_the_ratio_is_that_of_the_metrics(save):
    old, new = make_trial(origins=60), make_trial(origins=60, seed=1, noise=1.3)
    result = evaluate(new, dict.fromkeys(LOSSES, Gate(max_vs_baseline=1.02)), save(old, pl.DataFrame.reverse))
    before = evaluate(old, {}).metrics
    for gate in result.gates:
        assert gate.value == pytest.approx(result.metrics[gate.metric][1] / before[gate.metric][1])
        assert gate.p_value < 0.01
        assert not gate.ok


def test_being_worse_by_chance_passes(save):
    runs = sorted((make_trial(seed=seed) for seed in (0, 2)), key=lambda trial: evaluate(trial, {}).metrics["mae"][1])
    (gate,) = evaluate(runs[1], {"mae": Gate(max_vs_baseline=1)}, save(runs[0])).gates
    assert gate.value > 1
    assert gate.ok


def test_copies_of_one_series_are_no_further_evidence(save):
    def p_value(copies):
        old, new = (make_trial(["a"], origins=30, seed=seed) for seed in (0, 1))
        names = pl.DataFrame({"region": [str(copy) for copy in range(copies)]})
        old, new = (
            replace(trial, rows=names.join(trial.rows.drop("region"), how="cross").sort("model", "region", "day"))
            for trial in (old, new)
        )
        return evaluate(new, {}, save(old)).gates[0].p_value

    assert p_value(50) == pytest.approx(p_value(1))


def test_one_origin_is_tested_across_series_if_there_are_enough(save):
    for count, tested in ((200, True), (2, False)):
        names = [f"{number:03}" for number in range(count)]
        old = make_trial(names, origins=1)
        new = with_columns(old, forecast=pl.col("actual") + 1.1 * (pl.col("forecast") - pl.col("actual")))
        (gate,) = evaluate(new, {}, save(old)).gates
        assert (gate.ok, gate.p_value is not None) == (False, tested)


def test_overlapping_origins_count_once(save):
    trial = make_trial(["a"], origins=12, horizon=6, stride=1)
    assert evaluate(trial, {}, save(trial)).gates[0].p_value is None


def test_a_blow_up_at_one_origin_is_not_excused_as_chance(save):
    old = make_trial(origins=40)
    new = with_columns(old, forecast=pl.col("forecast") + 1e4 * (pl.col("origin") == pl.col("origin").max()))
    assert not evaluate(new, {}, save(old)).ok


def test_only_shared_rows_are_compared_on_todays_actuals(save):
    trial = make_trial(["a", None], key="region")
    folder = save(trial, lambda frame: frame.filter(pl.col("step") > 1).with_columns(actual=0.0))
    (gate,) = evaluate(trial, {}, folder).gates
    assert gate.value == pytest.approx(1)
    assert "48 shared rows" in gate.message


def test_a_saved_run_of_other_series_or_quantiles_fails_the_gate(save):
    assert "none of these rows" in evaluate(make_trial(), {}, save(make_trial(["x"]))).gates[0].message
    result = evaluate(make_trial(), {"pinball": Gate(max_vs_baseline=1)}, save(make_trial(quantiles=[])))
    assert not result.ok
    assert "same quantiles" in result.gates[0].message


def test_an_unusable_saved_run_is_a_usage_error(save, tmp_path):
    def refused(reason):
        with pytest.raises(UsageError, match=reason):
            evaluate(make_trial(), {}, tmp_path)

    refused("does not exist")
    (tmp_path / "forecasts.parquet").write_text("not parquet")
    refused("Cannot read")
    save(make_trial(key="shop"))
    refused("no column 'region'")
    save(make_trial(kind="integer"))
    refused("Int64 in the saved run")
    save(make_trial(), lambda frame: pl.concat([frame, frame]))
    refused("several forecasts")
