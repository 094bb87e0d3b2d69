"""A retailer's job beside mlforecast with LightGBM: 30,000 generated daily series of 1,000 days, 28 days ahead.

Both go from a frame in memory to forecasts of the mean. Ours also gives three quantiles; the peer, with LightGBM's
default 100 trees, gives points only unless `--intervals` asks for its conformal ones, which cost a second fit.
"""

import argparse
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_of, dispatch, in_process, print_header, print_row

HORIZON, DEPARTMENTS = 28, 7
FIRST = date(2020, 1, 1)
FORMULA = (
    "sales ~ s(price, k=4) + l(mean(price, 7)) + l(mean(sales, 28)) + l(mean(sales, 91)) + l(seasonal(sales, 7, 12))"
    " + c(day_of_week) + f(day_of_year, m=2, cyclic=True)"
)


def make_sales(count, days):
    """Overdispersed counts. Each series has its own drifting level, week, year, elasticity and weekly price cuts."""
    rng, day = np.random.default_rng(0), np.arange(days)
    department = rng.integers(0, DEPARTMENTS, count)

    def own(mean, spread):
        return rng.normal(mean, spread, (count, 1))

    week = np.log([0.9, 0.9, 1.0, 1.3, 1.3, 0.85, 0.85]) * own(1, 0.4) + rng.normal(0, 0.08, (count, 7))
    year = own(0.15, 0.08) * np.sin(day * 2 * np.pi / 365.25 + rng.normal(0, 0.7, DEPARTMENTS)[department, None])
    cut = (rng.random((count, days // 7 + 1)) < 0.12) * rng.uniform(0.1, 0.35, (count, days // 7 + 1))
    discount = np.log1p(-cut)[:, day // 7]
    mean = own(1, 1.1) + rng.normal(0, 0.015, (count, days)).cumsum(1) + week[:, day % 7] + year
    mean += own(-2, 0.6) * discount
    series = np.repeat(np.arange(count, dtype=np.int32), days)
    columns = {
        "item": series,
        "date": np.tile(np.datetime64(FIRST) + day, count),
        "sales": rng.poisson(np.exp(mean) * rng.gamma(10, 0.1, mean.shape)).astype(np.float32).ravel(),
        "price": np.exp(own(1.3, 0.6) + discount).round(2).astype(np.float32).ravel(),
    }
    return pl.DataFrame(columns).with_columns(department=department.astype(np.int8)[series])


def split(path):
    frame = pl.read_parquet(path)
    is_test = pl.col("date") > frame["date"].max() - timedelta(days=HORIZON)
    return frame.filter(~is_test), frame.filter(is_test)


def scores(past, test, forecast):
    scales = past.group_by("item").agg(scale=pl.col("sales").cast(float).diff(7).abs().mean())
    rows = test.join(forecast, on=["item", "date"]).join(scales, on="item")
    assert rows.height == test.height
    mase = rows.filter(pl.col("scale") > 0).select((pl.col("sales") - pl.col("forecast")).abs() / pl.col("scale"))
    covered = rows["sales"].is_between(rows["q0.1"], rows["q0.9"]).mean() if "q0.1" in rows else "-"
    return {"mase": mase.mean().item(), "coverage": covered}


def ours(path, intervals):
    import tamcli

    past, test = split(path)
    schema = {"time": "date", "target": "sales", "series": "item", "inputs": {"price": "known-future"}}
    models = {"tam": {"formula": FORMULA, "pool": "full"}}
    # One horizon of so many series is errors enough for the quantiles.
    spec = {"schema": schema, "horizon": HORIZON, "warmup": HORIZON, "models": models}
    fitting, model = best_of(1, lambda: tamcli.fit(spec, past))
    known = pl.concat([past, test.with_columns(sales=None)], how="vertical_relaxed").sort("item", "date")
    predicting, forecast = best_of(1, lambda: tamcli.predict(model, known))
    return {"fit": fitting, "predict": predicting} | scores(past, test, forecast)


def theirs(path, intervals):
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean, SeasonalRollingMean
    from mlforecast.target_transforms import LocalStandardScaler
    from mlforecast.utils import PredictionIntervals

    past, test = split(path)
    # Trees cannot tell a cheap item from a price cut, so the peer is handed the price over the item's usual one.
    usual = past.group_by("item").agg(usual=pl.col("price").mean())
    given, future = (
        rows.join(usual, on="item", maintain_order="left").with_columns(pl.col("price") / pl.col("usual")).drop("usual")
        for rows in (past, test.select("item", "date", "price"))
    )
    peer = MLForecast(
        {"forecast": LGBMRegressor(verbose=-1)},
        freq="1d",
        lags=[1, 7],
        lag_transforms={1: [RollingMean(size) for size in (7, 28, 91)], 7: [SeasonalRollingMean(7, 12)]},
        date_features=["weekday", "ordinal_day"],
        target_transforms=[LocalStandardScaler()],
        num_threads=pl.thread_pool_size(),
    )
    conformal = PredictionIntervals(n_windows=2, h=HORIZON) if intervals else None
    fitting, _ = best_of(
        1, lambda: peer.fit(given, "item", "date", "sales", ["department"], prediction_intervals=conformal)
    )
    predicting, forecast = best_of(1, lambda: peer.predict(HORIZON, X_df=future, level=[80] if intervals else None))
    forecast = forecast.rename({"forecast-lo-80": "q0.1", "forecast-hi-80": "q0.9"}, strict=False)
    forecast = forecast.with_columns(pl.col("forecast").clip(0))
    return {"fit": fitting, "predict": predicting} | scores(past, test, forecast)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has mlforecast and LightGBM")
    parser.add_argument("--series", type=int, default=30_000)
    parser.add_argument("--days", type=int, default=1_000)
    parser.add_argument("--intervals", action="store_true")
    options = parser.parse_args()
    print_header("Forecaster", "Fit, s", "Predict, s", "MASE", "80% interval's coverage", "Peak, MiB")
    with tempfile.TemporaryDirectory() as folder:
        make_sales(options.series, options.days + HORIZON).write_parquet(path := Path(folder, "sales.parquet"))
        for name, worker, python in (("tam", ours, sys.executable), ("mlforecast", theirs, options.peer_python)):
            result = in_process(worker, path, options.intervals, python=python)
            print_row(name, *(result | {"mase": f"{result['mase']:.4f}"}).values())


if __name__ == "__main__":
    dispatch(main, [ours, theirs])
