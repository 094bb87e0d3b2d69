from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tamcli
from tests.frames import daily, day, naive_spec, spec

DATA = daily(127, future=7)
MANY = {"series": "shop"}


@pytest.fixture(scope="module")
def model():
    return tamcli.fit(spec("y ~ l(x) + c(day_of_week) + l(mean(y, 14))"), DATA, until=day(99))


def test_the_forecast_has_the_designs_columns_and_finds_the_truth(model):
    forecast = tamcli.predict(model, DATA)
    assert forecast.columns == ["origin", "time", "step", "forecast", "q0.1", "q0.5", "q0.9", "status"]
    assert forecast.select("origin", "time", "step", "status").rows() == [
        (day(119), day(119 + h), h, "ok") for h in range(1, 8)
    ]
    truth = 50 + 3 * DATA["x"][120:].to_numpy() + 4 * (np.arange(120, 127) % 7 >= 5)
    assert forecast["forecast"].to_numpy() == pytest.approx(truth, abs=1.2)


def test_seasonal_naive_repeats_the_last_week_after_a_gap():
    forecast = tamcli.predict(tamcli.fit(naive_spec(9, gap=2), DATA), DATA)
    assert forecast["step"].to_list() == list(range(3, 12))
    assert forecast["forecast"].to_list() == [DATA["y"][113 + (h - 1) % 7] for h in range(3, 12)]


@pytest.mark.parametrize(
    "history", [DATA.head(120), DATA.with_columns(x=pl.when(pl.col("y").is_null()).then(0).otherwise("x"))]
)
def test_future_inputs_may_come_from_a_file_of_their_own(model, history, tmp_path):
    DATA.tail(7).select("x", "time").write_csv(tmp_path / "future.csv")
    assert_frame_equal(tamcli.predict(model, history, future=tmp_path / "future.csv"), tamcli.predict(model, DATA))


def test_frozen_uses_the_stored_state_and_needs_only_the_lookback(model):
    recent = DATA.tail(21)
    with pytest.raises(tamcli.DataError, match=r"begins at 2024-04-16, and is needed from 2024-03-27.*--frozen"):
        tamcli.predict(model, recent)
    frozen, caught_up = tamcli.predict(model, recent, frozen=True), tamcli.predict(model, DATA)
    assert_frame_equal(frozen, tamcli.predict(model, DATA, frozen=True))
    assert frozen["forecast"].to_list() == pytest.approx(caught_up["forecast"].to_list())
    assert frozen["q0.9"].to_list() != pytest.approx(caught_up["q0.9"].to_list())


def test_an_origin_that_the_model_has_seen_past_is_a_leak(model):
    with pytest.raises(tamcli.LeakageError, match="before the end of training, 2024-04-09"):
        tamcli.predict(model, DATA, origin=day(98))
    with pytest.raises(tamcli.LeakageError, match="tam update"):
        tamcli.predict(tamcli.update(model, DATA), DATA, origin=day(100))


def test_a_run_starts_from_the_latest_scheduled_origin_and_no_other():
    weekly = tamcli.fit(naive_spec(7, every="1w"), DATA, until=day(100))
    assert tamcli.predict(weekly, DATA)["origin"][0] == date(2024, 4, 28)
    with pytest.raises(tamcli.UsageError, match=r"off the schedule.*2024-04-14"):
        tamcli.predict(weekly, DATA, origin="2024-04-17")


def test_a_late_series_is_forecast_and_an_ended_one_is_skipped_and_named(caplog):
    data = pl.concat([daily(100, shop="a"), daily(97, 1, shop="late"), daily(50, 2, shop="gone")])
    with caplog.at_level("INFO", "tamcli"):
        forecast = tamcli.predict(tamcli.fit(naive_spec(2, MANY), data), data)
    assert forecast.select("shop", "time").rows() == [(shop, day(t)) for shop in ("a", "late") for t in (100, 101)]
    assert "ended, and are skipped: shop=gone" in caplog.text


def test_align_end_gives_each_series_its_own_origin_in_every_verb():
    data = pl.concat([daily(100, shop="a"), daily(70, 1, first=500, shop="b")])
    settings = spec("y ~ l(last(y)) + c(day_of_week)", 3, MANY | {"align": "end"})
    older = data.filter(
        pl.int_range(pl.len()).over("shop") < pl.len().over("shop") - pl.when(shop="a").then(9).otherwise(4)
    )
    model = tamcli.fit(settings, older)
    forecast = tamcli.predict(model, data)
    assert forecast.unique("shop").sort("shop")["origin"].to_list() == [day(99), day(569)]
    assert_frame_equal(tamcli.predict(model, data.filter(shop="b")), forecast.filter(shop="b"))
    assert_frame_equal(tamcli.predict(tamcli.update(model, data.head(-2)), data), forecast)
    ends = tamcli.backtest(settings, data).forecasts.group_by("shop").agg(pl.col("time").max()).sort("shop")
    assert ends["time"].to_list() == [day(99), day(569)]


@pytest.mark.parametrize(
    ("bounds", "last", "lowest"), [(None, 1.0, 0), (None, -1.0, -20), ([None, None], 1.0, -20), ([-5, 9], 1.0, -5)]
)
def test_forecasts_stay_at_or_above_zero_unless_the_past_or_the_bounds_say_otherwise(bounds, last, lowest):
    data = pl.DataFrame(
        {"time": range(21), "y": [*range(20, 1, -1), 1.0, None], "x": [*range(20, 0, -1), -20]}, strict=False
    )
    model = tamcli.fit(spec("y ~ l(x, ap=-12)", 1, {"bounds": bounds}), data, until=15)
    data[19, "y"] = last
    assert tamcli.predict(model, data)["forecast"][0] == pytest.approx(lowest, abs=1e-3)


def test_an_input_in_other_units_is_flagged_and_fails_a_strict_run(model):
    kelvin = DATA.with_columns(x=pl.col("x") + 273 * pl.col("y").is_null())
    assert set(tamcli.predict(model, kelvin)["status"]) == {"out-of-range"}
    with pytest.raises(tamcli.CheckFailed, match="7 rows are out-of-range"):
        tamcli.predict(model, kelvin, strict=True)


def test_max_age_counts_from_the_end_of_the_origins_step():
    def ending(days_ago):
        return pl.DataFrame({"time": [date.today() - timedelta(days_ago + i) for i in range(30)], "y": 1.0})

    fitted = tamcli.fit(naive_spec(), ending(9))
    assert tamcli.predict(fitted, ending(1), max_age="26h").height == 3
    with pytest.raises(tamcli.CheckFailed, match="stale"):
        tamcli.predict(fitted, ending(3), max_age="26h")


def test_keys_and_levels_match_between_files_of_other_types(tmp_path):
    data = pl.concat([daily(60, s, future=7, shop=s) for s in (2, 10)]).with_columns(
        x=(pl.col("x") > 0).cast(pl.Float64)
    )
    fitted = tamcli.fit(
        spec("y ~ x", schema=MANY | {"inputs": {"x": {"kind": "known-future", "categorical": True}}}), data
    )
    data.with_columns(pl.col("x").cast(int)).write_csv(tmp_path / "data.csv")
    from_text = tamcli.predict(fitted, tmp_path / "data.csv").cast({"shop": pl.Int32}).sort("shop", "time")
    assert_frame_equal(from_text, tamcli.predict(fitted, data), check_dtypes=False)
    assert set(from_text["status"]) == {"ok"}
