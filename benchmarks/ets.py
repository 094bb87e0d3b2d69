"""`ets` beside statsforecast's AutoETS on M3 monthly: from a frame in memory to 18 months of point forecasts."""

import multiprocessing
from datetime import date

import polars as pl
from harness import arguments, best_of, dispatch, in_process, print_header, print_row

HORIZON = 18


def split(path):
    frame = pl.read_parquet(path, columns=["series", "date", "y"]).sort("series", "date")
    is_test = pl.col("date") >= date(2008, 7, 1)
    return frame.filter(~is_test), frame.filter(is_test)


def mase(past, test, forecast):
    scales = past.group_by("series").agg(scale=pl.col("y").diff(12).abs().mean())
    rows = test.join(forecast, on=["series", "date"]).join(scales, on="series")
    assert rows.height == test.height
    return rows.select(((pl.col("y") - pl.col("forecast")).abs() / pl.col("scale")).mean()).item()


def ours(path):
    import tamcli

    past, test = split(path)
    schema = {"time": "date", "target": "y", "series": "series"}
    spec = {"schema": schema, "horizon": HORIZON, "quantiles": [], "models": {"ets": "ets"}}
    seconds, forecast = best_of(1, lambda: tamcli.predict(tamcli.fit(spec, past), past))
    return {"seconds": seconds, "mase": mase(past, test, forecast)}


def theirs(path):
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS

    # A forked process hangs in polars.
    multiprocessing.set_start_method("spawn")
    past, test = split(path)
    peer = StatsForecast([AutoETS(season_length=12, alias="forecast")], freq="1mo", n_jobs=-1)
    seconds, forecast = best_of(1, lambda: peer.forecast(HORIZON, past, id_col="series", time_col="date"))
    return {"seconds": seconds, "mase": mase(past, test, forecast)}


def main():
    options = arguments(__doc__).parse_args()
    path = options.data / "m3_monthly.parquet"
    results = {"ets": in_process(ours, path), "AutoETS": in_process(theirs, path, python=options.peer_python)}
    print_header("Model", "Seconds", "MASE")
    for name, result in results.items():
        print_row(name, result["seconds"], result["mase"])


if __name__ == "__main__":
    dispatch(main, [ours, theirs])
