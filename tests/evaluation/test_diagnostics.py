from dataclasses import replace
from statistics import mean

import polars as pl
import pytest

from tamcli.evaluation.backtest import evaluate
from tamcli.evaluation.breakdown import ErrorSample
from tamcli.evaluation.diagnostics import by_series, by_step, calibration, paths
from tamcli.evaluation.rows import Rows
from tests.evaluation.trials import make_trial, with_columns


def mae(rows):
    return pytest.approx(mean(abs(row["forecast"] - row["actual"]) for row in rows))


def test_steps_are_grouped_into_equal_ranges():
    trial = make_trial(horizon=7)
    table, rows = by_step(Rows.of(trial), "tam", most=3), trial.rows.filter(model="tam").to_dicts()
    assert table["first", "last"].rows() == [(1, 3), (4, 6), (7, 7)]
    assert table["mae"][1] == mae(row for row in rows if 4 <= row["step"] <= 6)


def test_calibration_tells_ties_from_misses():
    actual = pl.when(pl.col("step") == 1).then(-1.0).when(pl.col("step") == 4).then(1.0).otherwise(0.0)
    trial = with_columns(make_trial(quantiles=[0.5]), actual=actual, **{"q0.5": pl.lit(0.0)})
    assert calibration(Rows.of(trial), "conformal").rows() == [(0.5, 0.25, 0.75)]


def test_the_worst_series_comes_first():
    trial = with_columns(make_trial(["a", "b", None]), forecast=pl.col("forecast") + 99 * pl.col("region").is_null())
    result = evaluate(trial, {})
    assert result.rows.label(by_series(result.rows, result.sums)["series"][0]) == "all"


def test_a_path_has_the_newest_forecast_of_each_time_and_all_history():
    trial = make_trial(["a", None], origins=3, horizon=3, stride=1)
    path = paths(Rows.of(trial), [1])[1]
    rows = trial.rows.filter(pl.col("region").is_null(), model="conformal").sort("origin").to_dicts()
    assert dict(path.drop_nulls("step")["time", "forecast"].rows()) == {row["day"]: row["forecast"] for row in rows}
    assert path["actual"].to_list() == trial.history.filter(pl.col("region").is_null())["load"].to_list()


def test_errors_are_broken_down_by_decile_and_by_level():
    trial = make_trial(["a", "b"], origins=10, horizon=5)
    sky = pl.when(pl.col("temperature") > 0).then(pl.lit("sun")).when(pl.col("temperature") < -1).then(pl.lit("fog"))
    trial = replace(trial, history=trial.history.with_columns(sky=sky, constant=1))
    rows = trial.rows.filter(model="tam").join(trial.history, on=["region", "day"]).sort("temperature").to_dicts()

    deciles, levels = ErrorSample(Rows.of(trial)).across_inputs()

    tenths = [rows[start : start + 10] for start in range(0, 100, 10)]
    assert deciles.bins == [(tenth[0]["temperature"], tenth[-1]["temperature"]) for tenth in tenths]
    assert deciles.mae.to_series(0).to_list() == list(map(mae, tenths))
    assert levels.bins == ["fog", "sun"]
    assert levels.mae.to_series(0).to_list() == [mae(row for row in rows if row["sky"] == sky) for sky in levels.bins]


def test_the_calendar_follows_the_local_clock():
    trial = make_trial(["a"], origins=4, horizon=24, kind="zoned")
    hours, weekdays = ErrorSample(Rows.of(trial)).across_calendar()
    rows = trial.rows.filter(model="tam").to_dicts()
    assert hours.mae[hours.bins.index("02"), 0] == mae(row for row in rows if row["day"].hour == 2)
    assert weekdays.mae[weekdays.bins.index("Sun"), 0] == mae(row for row in rows if row["day"].weekday() == 6)
