"""`ets` against plain loops, statsmodels and series whose future is known."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from statsmodels.tsa.holtwinters import Holt
from statsmodels.tsa.seasonal import seasonal_decompose

import tamcli
from tamcli.data.duration import Duration
from tamcli.data.grid import Grid
from tamcli.errors import SpecError
from tamcli.models.ets import smoothing
from tamcli.models.ets.seasons import Season
from tamcli.models.ets.windows import moving_average


def spec_of(horizon, series=(), timezone=None, **settings):
    schema = {"time": "t", "target": "y", "series": list(series), "timezone": timezone}
    return {"schema": schema, "horizon": horizon, "quantiles": [], "models": {"ets": {"kind": "ets", **settings}}}


def forecast_of(times, values, horizon, **settings):
    frame = pl.DataFrame({"t": times, "y": values}).head(-horizon).fill_nan(None)
    return tamcli.predict(tamcli.fit(spec_of(horizon, **settings), frame), frame)["forecast"].to_numpy()


def dates(count, every):
    return pl.date_range(date(2000, 1, 3), date(2060, 1, 1), every, eager=True)[:count]


def test_one_form_is_statsmodels_damped_trend(monkeypatch):
    monkeypatch.setattr(smoothing, "OUTLIER", np.inf)
    y = np.random.default_rng(0).normal(0.3, 1, 60).cumsum()
    ours = smoothing.smooth(y[None], np.ones((1, 60)), np.arange(1, 9), np.array([[0.4, 0.1, 0.85, 0, 1]]))
    holt = Holt(y, damped_trend=True, initialization_method="known", initial_level=y[:8].mean(), initial_trend=0)
    fitted = holt.fit(smoothing_level=0.4, smoothing_trend=0.1 / 0.4, damping_trend=0.85, optimized=False)
    np.testing.assert_allclose(ours[0], fitted.forecast(8), rtol=1e-10)


def test_a_gap_leaves_the_level_as_it_was(monkeypatch):
    monkeypatch.setattr(smoothing, "OUTLIER", np.inf)
    rng = np.random.default_rng(1)
    y, known = rng.normal(10, 1, 50), rng.random(50) > 0.3
    level = y[known][:8].mean()
    for value in y[known]:
        level += 0.2 * (value - level)
    ours = smoothing.smooth((y * known)[None], known[None] * 1.0, np.array([1]), np.array([[0.2, 0, 0, 0, 1]]))
    assert ours[0, 0] == pytest.approx(level)


@pytest.mark.parametrize("size", [7, 12])
def test_the_trend_is_statsmodels_centred_moving_average(size):
    y = np.random.default_rng(2).normal(size=60).cumsum()
    theirs = seasonal_decompose(y, period=size).trend
    inside = ~np.isnan(theirs)
    np.testing.assert_allclose(moving_average(y[None], size)[0, inside], theirs[inside], atol=1e-10)


def test_a_multiplicative_season_grows_with_the_level():
    t = np.arange(132)
    y = (100 + 4 * t) * (1 + 0.4 * np.sin(2 * np.pi * t / 12))
    np.testing.assert_allclose(forecast_of(dates(132, "1mo"), y, 12), y[-12:], rtol=0.02)


def test_a_season_around_zero_is_added_and_survives_gaps():
    t, rng = np.arange(150), np.random.default_rng(3)
    y = 5 * np.cos(2 * np.pi * t / 10)
    gappy = np.where((rng.random(150) < 0.15) & (t < 139), np.nan, y)
    np.testing.assert_allclose(forecast_of(t, gappy, 10, period=10), y[-10:], atol=0.6)


def test_noise_gets_no_season():
    y = np.random.default_rng(4).normal(100, 10, 52 * 4)
    assert forecast_of(dates(len(y), "1w"), y, 52).std() < 1.5


def test_weeks_keep_their_place_in_the_calendar_year():
    weeks = np.arange(52 * 40)
    phase = Season(Grid(Duration(1, "w")), Duration(1, "y")).slot(weeks) % 52
    day_of_year = pl.Series(7 * weeks).cast(pl.Date).dt.ordinal_day().to_numpy()
    assert np.ptp(day_of_year[phase == 20]) <= 8


def test_hours_follow_the_local_day_and_week_across_a_clock_change():
    times = pl.datetime_range(datetime(2024, 2, 1), datetime(2024, 4, 7), "1h", time_zone="Europe/Paris", eager=True)
    y = 50.0 + 40 * (times.dt.hour().is_between(8, 17) & (times.dt.weekday() <= 5)).to_numpy()
    assert np.abs(forecast_of(times, y, 240, timezone="Europe/Paris") - y[-240:]).max() < 4


def test_slow_moving_sales_are_forecast_at_their_mean():
    sales = np.random.default_rng(5).poisson(0.15, (200, 80)) * 3.0
    frame = pl.DataFrame({"id": np.arange(200).repeat(80), "t": np.tile(np.arange(80), 200), "y": sales.ravel()})
    forecast = tamcli.predict(tamcli.fit(spec_of(1, ["id"]), frame), frame)["forecast"]
    assert forecast.mean() == pytest.approx(0.45, rel=0.15)


@pytest.mark.parametrize("history", [[7.0], [7.0, 7.0], [0.0] * 40, [7.0] * 40, [7.0, None, None, 7.0]])
def test_a_flat_or_tiny_history_is_continued(history):
    frame = pl.DataFrame({"t": dates(len(history), "1mo"), "y": history})
    spec = spec_of(6)
    spec["schema"]["frequency"] = "1mo"
    np.testing.assert_allclose(tamcli.predict(tamcli.fit(spec, frame), frame)["forecast"], history[0], atol=1e-9)


@pytest.mark.parametrize("every", ["1h", "1d", "1w"])
def test_the_stated_lookback_is_all_that_it_reads(every):
    count = {"1h": 1600, "1d": 3300, "1w": 600}[every]
    times = pl.datetime_range(datetime(2000, 1, 1), datetime(2012, 1, 1), every, eager=True)[:count]
    y = 50 + np.random.default_rng(6).normal(size=count).cumsum() / 5 + 9 * np.sin(np.arange(count) * np.pi / 12)
    frame = pl.DataFrame({"t": times, "y": y})
    model = tamcli.fit(spec_of(3), frame.head(-30))
    lookback = model.plan.lookback(model.job)
    assert lookback < count - 30
    for past in (frame.head(-cut) for cut in (1, 6, 11, 29)):
        whole, tail = (tamcli.predict(model, data)["forecast"] for data in (past, past.tail(lookback)))
        np.testing.assert_allclose(tail, whole, rtol=1e-10)


@pytest.mark.parametrize(("period", "message"), [("36h", "whole number of steps"), (200_000, "at most 100,000")])
def test_an_impossible_period_is_refused(period, message):
    with pytest.raises(SpecError, match=message):
        forecast_of(dates(30, "1d"), np.arange(30.0), 3, period=period)
