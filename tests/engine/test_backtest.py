import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tamcli
from tamcli.engine import turns
from tests.frames import daily, day, spec

DATA = pl.concat([daily(160, scale="a"), daily(150, 1, first=10, scale="b")])
SPEC = spec("y ~ l(x) + c(day_of_week) + l(last(y))", schema={"series": "scale"})


def run(data=DATA, **options):
    return tamcli.backtest(SPEC, data, **{"start": day(120)} | options)


def test_start_and_end_are_the_first_and_last_times_forecast_each_once():
    forecasts = run(end=day(149)).forecasts
    assert (
        forecasts.select("scale", "time", "actual").rows()
        == DATA.filter(pl.col("time").is_between(day(120), day(149))).select("scale", "time", "y").rows()
    )


def test_neither_the_stride_nor_the_stretches_change_a_forecast(monkeypatch):
    every_origin, some = run(stride=1).forecasts, run(stride=5).forecasts
    assert_frame_equal(every_origin.join(some, on="origin", how="semi"), some)
    monkeypatch.setattr(turns, "STRETCH_ROWS", 50)
    assert_frame_equal(run(stride=1).forecasts, every_origin)


def test_after_a_refit_the_rows_are_those_of_a_new_model():
    rows = run(refit="2w").forecasts.drop("actual")
    for trained, origin in ((119, 126), (133, 133), (133, 140)):
        expected = tamcli.predict(tamcli.fit(SPEC, DATA, until=day(trained)), DATA, origin=day(origin))
        assert_frame_equal(rows.filter(origin=day(origin)), expected)


def test_rows_without_a_future_input_are_skipped_and_counted():
    result = run(DATA.with_columns(x=pl.when(pl.col("time") != day(125)).then("x")))
    assert (result.counts["skipped"], result.counts["scored"]) == (2, 78)


def test_mase_is_scaled_by_each_series_seasonal_change_before_the_test():
    result = run()
    scales = DATA.filter(pl.col("time") < day(120)).group_by("scale").agg(unit=pl.col("y").diff(7).abs().mean())
    errors = result.forecasts.join(scales, on="scale").select(
        ((pl.col("forecast") - pl.col("actual")).abs() / pl.col("unit")).mean()
    )
    assert result.metrics.filter(model="conformal")["mase"].item() == pytest.approx(errors.item())


@pytest.mark.parametrize(
    "options", [{"start": day(500)}, {"start": day(0)}, {"end": day(100)}, {"start": "soon"}, {"stride": "0"}]
)
def test_an_impossible_test_period_is_a_usage_error(options):
    with pytest.raises(tamcli.UsageError):
        run(**options)
