import json
from dataclasses import replace

import polars as pl
import pytest
from pydantic import TypeAdapter, ValidationError

from tamcli.evaluation.backtest import evaluate
from tamcli.evaluation.gates import Gates
from tamcli.evaluation.trial import BASELINE
from tests.evaluation.trials import make_trial, with_columns

parse = TypeAdapter(Gates).validate_python


def off_by(final, naive):
    """Every actual is 100."""
    error = pl.col("model").replace_strict({"conformal": final, BASELINE: naive}, default=50.0)
    return with_columns(make_trial(), actual=pl.lit(100.0), forecast=100 + error)


@pytest.mark.parametrize(
    ("gates", "statuses"),
    [
        ({}, []),
        ({"mape": {"max": 1.2}}, ["passed"]),
        ({"mape": {"max": 1.1999}}, ["failed"]),
        ({"bias": {"min": -1, "max": 1}}, ["failed", "passed"]),
        ({"bias": {"min": -1.2}}, ["passed"]),
        ({"mae": {"max_vs_naive": 0.3}, "rmse": {"max_vs_naive": 0.29}}, ["passed", "failed"]),
        ({"mae": {"max_vs_baseline": 1}}, ["skipped"]),
    ],
)
def test_gates_judge_the_final_forecast_and_include_their_limit(gates, statuses):
    result = evaluate(off_by(-1.2, 4.0), parse(gates))
    assert [gate.status for gate in result.gates] == statuses
    assert result.ok == ("failed" not in statuses)


def test_a_near_miss_shows_enough_digits():
    (gate,) = evaluate(off_by(1.20003, 4.0), parse({"mae": {"max": 1.2}})).gates
    assert gate.message == "mae is 1.20003, above 1.2"


@pytest.mark.parametrize(("error", "ok"), [(0.0, True), (1.0, False)])
def test_only_a_perfect_forecast_matches_a_perfect_naive(error, ok):
    result = evaluate(off_by(error, 0.0), parse({"mae": {"max_vs_naive": 1}}))
    assert result.ok == ok
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("trial", "gates", "reason"),
    [
        (with_columns(make_trial(), actual=pl.lit(0.0)), {"mape": {"max": 1e9}}, "every actual is zero"),
        (make_trial(quantiles=[0.5]), {"coverage": {"min": 0}}, "two quantiles"),
        (off_by(1.0, float("nan")), {"mae": {"max_vs_naive": 9}}, f"undefined for {BASELINE}"),
    ],
)
def test_a_gate_on_an_undefined_metric_fails(trial, gates, reason):
    (gate,) = evaluate(trial, parse(gates)).gates
    assert not gate.ok
    assert reason in gate.message


def test_a_backtest_that_scored_nothing_fails_without_any_gate():
    trial = make_trial()
    for empty in (replace(trial, rows=trial.rows.clear()), with_columns(trial, actual=pl.lit(None, pl.Float64))):
        found = json.loads(json.dumps(evaluate(empty, {}).to_dict(), allow_nan=False))
        assert (found["ok"], found["counts"]["scored"], found["metrics"]["conformal"]["mae"]) == (False, 0, None)


@pytest.mark.parametrize(
    ("gates", "advice"),
    [
        ({"rsme": {"max": 1}}, "Did you mean 'rmse'"),
        ({"mape": 1.2}, "{max: 1.2}"),
        ({"mape": {}}, "sets no limit"),
        ({"mape": {"min": 2, "max": 1}}, "min is above max"),
        ({"coverage": {"min": 77}}, "Write 80% as 0.8"),
        ({"bias": {"max_vs_naive": 1}}, "Use min and max"),
        ({"pinball": {"max_vs_naive": 1}}, "seasonal naive has no quantiles"),
    ],
)
def test_a_senseless_gate_is_refused_with_advice(gates, advice):
    with pytest.raises(ValidationError) as caught:
        parse(gates)
    assert advice in str(caught.value)
