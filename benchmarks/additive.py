"""`tamcli.fit` and `tam predict` beside tam-ml, with the same formula on the same rows.

tam-ml is handed its lags and calendar columns ready made and already sorted, and gives points only. Our times include
checking the frame and building those variables. Each figure is the best of several runs in one process.
"""

import contextlib
import io
import sys
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from harness import arguments, best_of, dispatch, in_process, print_header, print_row, run

JOBS = {
    "French load, 48 groups": {
        "spec": {
            "schema": {
                "time": "time",
                "target": "y",
                "inputs": {"temperature": "known-future", "rest": "known-future"},
            },
            "horizon": 48,
            "every": "1d",
        },
        "formula": "y ~ s(temperature, k=10{ap}) + f({day_of_year}, m=10, cyclic=True{ap})"
        " + c({day_of_week}, n_cat=7{ap}) + te(s(temperature, k=5), c({day_of_week}, n_cat=7){ap})"
        " + l(rest{ap}) + l({lag1}{ap}) + l({lag7}{ap})",
        "groups": " | time_of_day",
        "day": 48,
    },
    "2,000 series of 1,000 days": {
        "spec": {
            "schema": {"time": "time", "target": "y", "series": ["group"], "inputs": {"x": "known-future"}},
            "horizon": 1,
        },
        "formula": "y ~ s(x, k=10{ap}) + f({day_of_year}, m=12, cyclic=True{ap}) + c({day_of_week}, n_cat=7{ap})"
        " + l({lag1}{ap}) + l({lag7}{ap})",
        "groups": "",
        "day": 1,
    },
}
OURS = {"day_of_year": "day_of_year", "day_of_week": "day_of_week", "lag1": "lag(y, 1d)", "lag7": "lag(y, 7d)"}
FIXED = ", ap=-5"


def our_spec(name, ap, quantiles):
    job = JOBS[name]
    formula = job["formula"].format(ap=ap, **OURS) + job["groups"]
    return job["spec"] | {"formula": formula} | ({} if quantiles else {"quantiles": []})


def ours(name, path, ap, quantiles):
    import tamcli

    frame, spec = pl.read_parquet(path), our_spec(name, ap, quantiles)
    return {"seconds": best_of(7, lambda: tamcli.fit(spec, frame))[0]}


def theirs(name, path, ap):
    import pandas as pd
    import tam

    frame, formula = pd.read_parquet(path), JOBS[name]["formula"].format(ap=ap, **{key: key for key in OURS})

    def fit():
        model = tam.StaticTAM(formula=formula, group_col="group", date_col="time")
        return model.fit(frame) if ap else model.auto_fit(frame)

    with contextlib.redirect_stdout(io.StringIO()):
        return {"seconds": best_of(3 if ap and len(frame) < 10**6 else 1, fit)[0]}


def french_load(folder):
    frame = pl.read_parquet(folder / "french_load.parquet").filter(pl.col("time").dt.year() < 2023)
    return frame.select("time", "temperature", y="load", rest="bank_holiday")


def many_series(count=2000, length=1000):
    rng = np.random.default_rng(0)
    days = pl.date_range(date(2020, 1, 1), date(2030, 1, 1), eager=True).head(length).to_numpy()
    x, t = rng.normal(size=count * length), np.tile(np.arange(length), count)
    y = 20 + np.sin(2 * x) + np.sin(t / 58.1) + (t % 7 == 0) + rng.normal(size=len(x))
    return pl.DataFrame({"group": np.repeat(np.arange(count), length), "time": np.tile(days, count), "x": x, "y": y})


def prepared(frame, day):
    """With the columns that tam-ml cannot derive."""
    time, y = pl.col("time"), pl.col("y")
    lags = {f"lag{n}": y.shift(n * day).over("group") if "group" in frame else y.shift(n * day) for n in (1, 7)}
    frame = frame.with_columns(**lags, day_of_year=time.dt.ordinal_day(), day_of_week=time.dt.weekday() - 1)
    if "group" not in frame:
        frame = frame.with_columns(group=time.dt.hour() * 2 + time.dt.minute() // 30)
    return frame.with_columns(time.cast(pl.Datetime)).drop_nulls()


def compare_fits(name, frame, folder, peer_python, automatic):
    own, peer = folder / "ours.parquet", folder / "theirs.parquet"
    frame.write_parquet(own)
    prepared(frame, JOBS[name]["day"]).write_parquet(peer)
    for ap in (FIXED, "") if automatic else (FIXED,):
        other = in_process(theirs, name, peer, ap, python=peer_python)
        for quantiles in (False, True):
            result = in_process(ours, name, own, ap, quantiles)
            job = f"{name}, {'fixed' if ap else 'automatic'} `ap`{', with quantiles' if quantiles else ''}"
            ratio = f"{other['seconds'] / result['seconds']:.1f}x"
            print_row(job, result["seconds"], other["seconds"], ratio, result["peak_mib"], other["peak_mib"])


def compare_start(frame, folder, peer_python):
    import tamcli

    last_day = pl.col("time").dt.date() == frame["time"].max().date()
    frame = frame.with_columns(y=pl.when(~last_day).then("y"))
    tamcli.save_model(tamcli.fit(our_spec(next(iter(JOBS)), FIXED, True), frame), folder / "model.tam")
    frame.write_parquet(folder / "data.parquet")
    predict = [Path(sys.executable).with_name("tam"), "predict", folder / "model.tam", folder / "data.parquet"]
    commands = ([*predict, "-o", folder / "forecast.parquet"], [peer_python, "-c", "import tam"])
    (own, own_peak), (other, other_peak) = (min(run(command)[1:] for _ in range(7)) for command in commands)
    print_row(
        "A whole `tam predict` process, beside `import tam`", own, other, f"{other / own:.1f}x", own_peak, other_peak
    )


def main():
    options = arguments(__doc__).parse_args()
    frames = dict(zip(JOBS, [french_load(options.data), many_series()], strict=True))
    print_header("Job", "tam, s", "tam-ml, s", "Speed-up", "tam, MiB", "tam-ml, MiB")
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in frames.items():
            compare_fits(name, frame, Path(folder), options.peer_python, automatic="French" in name)
        compare_start(next(iter(frames.values())), Path(folder), options.peer_python)


if __name__ == "__main__":
    dispatch(main, [ours, theirs])
