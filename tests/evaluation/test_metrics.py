import json
from collections import defaultdict
from dataclasses import replace
from math import sqrt
from statistics import mean

import polars as pl
import pytest

from tamcli.evaluation.backtest import evaluate
from tamcli.evaluation.trial import BASELINE
from tests.evaluation.trials import make_trial, with_columns


def ragged_trial():
    """An aggregate, a short series, a series with no scale, and missing, zero and negative actuals."""
    trial = make_trial(["a", "b", "c", None], stride=2, quantiles=[0.05, 0.3, 0.6, 0.95])
    place = pl.int_range(pl.len()).over("model")
    actual = pl.when(place % 7 == 0).then(0.0).when(place % 5 == 0).then(-pl.col("actual")).otherwise("actual")
    rows = trial.rows.with_columns(actual=pl.when(place % 11 != 3).then(actual)).filter(place > 13)
    return replace(trial, rows=rows, scales=pl.DataFrame({"region": [None, "c", "b", "a"], "scale": [4.0, 0, 2, 0.5]}))


def test_metrics_match_plain_loops():
    trial = ragged_trial()
    rows = [row for row in trial.rows.to_dicts() if row["actual"] is not None]
    final = [row for row in rows if row["model"] == "conformal"]
    errors = [row["forecast"] - row["actual"] for row in final]
    by_series = defaultdict(list)
    for row, error in zip(final, errors, strict=True):
        by_series[row["region"]].append(abs(error))
    misses = [(level, row["actual"] - row[f"q{level}"]) for row in final for level in trial.quantiles]
    naive = mean(abs(row["forecast"] - row["actual"]) for row in rows if row["model"] == BASELINE)

    found = evaluate(trial, {}).to_dict()["metrics"]["conformal"]

    assert found == pytest.approx(
        {
            "mae": mean(map(abs, errors)),
            "rmse": sqrt(mean(error**2 for error in errors)),
            "mape": 100 * mean(abs(row["forecast"] / row["actual"] - 1) for row in final if row["actual"]),
            "wape": 100 * sum(map(abs, errors)) / sum(abs(row["actual"]) for row in final),
            "mase": mean(mean(by_series[name]) / scale for name, scale in {"a": 0.5, "b": 2, None: 4}.items()),
            "bias": mean(errors),
            "pinball": mean(max(level * miss, (level - 1) * miss) for level, miss in misses),
            "coverage": mean(row["q0.05"] <= row["actual"] <= row["q0.95"] for row in final),
            "crossing_rate": 2 / (trial.rows.height / 3),
            "skill": 1 - mean(map(abs, errors)) / naive,
            "scored": len(final),
            "zero_actuals": sum(row["actual"] == 0 for row in final),
            "unscaled_series": 1,
        }
    )


def test_frames_keep_the_rows_and_the_order_of_models():
    trial = ragged_trial()
    result = evaluate(trial, {})
    assert result.forecasts.equals(trial.rows.filter(model="conformal").drop("model"))
    assert result.models.equals(trial.rows)
    assert result.metrics["model"].to_list() == ["tam", "conformal", BASELINE]
    assert result.counts["missing_actuals"] == result.forecasts["actual"].null_count() > 0


@pytest.mark.parametrize(("quantiles", "defined"), [([], set()), ([0.7], {"pinball"})])
def test_too_few_quantiles_leave_their_metrics_undefined(quantiles, defined):
    found = evaluate(make_trial(quantiles=quantiles), {}).to_dict()["metrics"]["conformal"]
    assert {name for name in ("pinball", "coverage", "crossing_rate") if found[name] is not None} == defined


def test_an_actual_on_the_edge_of_the_interval_is_covered():
    trial = with_columns(make_trial(), **{"q0.1": pl.col("actual"), "q0.9": pl.col("actual")})
    assert evaluate(trial, {}).metrics["coverage"][1] == 1


@pytest.mark.parametrize("bad", [None, float("nan"), float("inf")])
def test_one_broken_forecast_makes_the_metric_undefined(bad):
    forecast = pl.when(pl.int_range(pl.len()) == 5).then(pl.lit(bad, pl.Float64)).otherwise("forecast")
    result = evaluate(with_columns(make_trial(), forecast=forecast), {})
    assert result.metrics["mae"].is_null().to_list() == [True, False, False]
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize("name", ["scale", "error", "series", "time", "key0", "^a$", "*"])
def test_columns_may_have_any_name(name):
    expected = evaluate(make_trial(), {}).metrics
    for role in ("key", "time"):
        result = evaluate(make_trial(**{role: name}), {})
        assert result.metrics.equals(expected)
        assert name in result.forecasts.columns
