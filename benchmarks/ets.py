"""`ets` beside statsforecast's AutoETS on M3 monthly: from a frame in memory to 18 months of point forecasts."""

import multiprocessing
from datetime import date

import polars as pl
from harness import arguments, best_of, dispatch, in_process, print_header, print_row

HORIZON = 18


def split(path, every):
    frame = pl.read_parquet(path, columns=["series", "date", "y"]).sort("series", "date")
    frame = frame.filter(pl.col("series").rle_id() % every == 0)
    is_test = pl.col("date") >= date(2008, 7, 1)
    return frame.filter(~is_test), frame.filter(is_test)


def mase(past, test, forecast):
    scales = past.group_by("series").agg(scale=pl.col("y").diff(12).abs().mean())
    rows = test.join(forecast, on=["series", "date"]).join(scales, on="series")
    assert rows.height == test.height
    return rows.select(((pl.col("y") - pl.col("forecast")).abs() / pl.col("scale")).mean()).item()


def ours(path, every):
    import tamcli

    past, test = split(path, every)
    schema = {"time": "date", "target": "y", "series": "series"}
    spec = {"schema": schema, "horizon": HORIZON, "quantiles": [], "models": {"ets": "ets"}}
    seconds, forecast = best_of(1, lambda: tamcli.predict(tamcli.fit(spec, past), past))
    return {"seconds": seconds, "mase": mase(past, test, forecast)}


def theirs(path, every):
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS

    # A forked process hangs in polars.
    multiprocessing.set_start_method("spawn")
    past, test = split(path, every)
    peer = StatsForecast([AutoETS(season_length=12, alias="forecast")], freq="1mo", n_jobs=-1)
    seconds, forecast = best_of(1, lambda: peer.forecast(HORIZON, past, id_col="series", time_col="date"))
    return {"seconds": seconds, "mase": mase(past, test, forecast)}


def main():
    parser = arguments(__doc__)
    parser.add_argument("--every", type=int, default=1, help="take only every so many series, for a quicker run")
    options = parser.parse_args()
    job = options.data / "m3_monthly.parquet", options.every
    results = {"ets": in_process(ours, *job), "AutoETS": in_process(theirs, *job, python=options.peer_python)}
    print_header("Model", "Seconds", "MASE")
    for name, result in results.items():
        print_row(name, result["seconds"], result["mase"])


if __name__ == "__main__":
    dispatch(main, [ours, theirs])
