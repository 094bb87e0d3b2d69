"""Each layer's pass over two years of French load (48 streams, 730 days), beside tam-ml's.

Both sides start from one frame that already holds the base's forecasts and effects, and end with a frame of forecasts,
so the time is the layer's and its input handling's. Settings that both have are set alike.
"""

import contextlib
import io
import tempfile
from pathlib import Path

import polars as pl
from harness import arguments, best_of, dispatch, in_process, print_header, print_row

START = "2021-01-01"
KNOWN = ["temperature", "bank_holiday", "school_holiday", "christmas", "summer"]
BASE = (
    "load ~ s(temperature) + s(ewm(temperature, 12h)) + s(ewm(temperature, 2d)) + f(day_of_year, m=6, cyclic=True)"
    " + c(day_of_week) + bank_holiday + christmas + summer + lag(load, 1d) + lag(load, 7d) | time_of_day"
)
EFFECTS = [f"e{i}" for i in range(10)]
EXPERTS = ["base", "yesterday", "last_week"]
TERMS = " + ".join(f"l({name}, ap=-3)" for name in EFFECTS)
LAYERS = {
    "kalman": {"kind": "kalman", "formula": f"residual ~ {TERMS}", "process_noise_var": 1e-4},
    "adaptive": {"kind": "adaptive", "formula": f"residual ~ {TERMS}", "window": 90},
    "opera": {"kind": "opera"},
    "conformal": {"kind": "conformal"},
}
PEER_COLUMNS = {
    "kalman": ("residual", "KalmanAdapted_residual"),
    "adaptive": ("residual", "AdaptedEstimatedresidual"),
    "opera": ("load", "prediction_opera"),
}


def prepare(folder):
    """2020 to 2022, with the forecasts and effects of a base that was trained before."""
    import tamcli
    from tamcli.engine.inputs import read_panel_for

    frame = pl.read_parquet(folder / "french_load.parquet").filter(pl.col("time").dt.year() < 2023)
    schema = {"time": "time", "target": "load", "inputs": dict.fromkeys(KNOWN, "known-future")}
    spec = {"schema": schema, "horizon": 48, "every": "1d", "formula": BASE, "quantiles": []}
    model = tamcli.fit(spec, frame, until="2019-12-31")
    panel = read_panel_for(model, frame)
    rows = model.job.training_rows(panel, None)
    base = model.plan.models["tam"].predict(model.learnt["tam"], model.job, panel, rows, parts=True)
    return (
        frame.with_columns(base=base.point, yesterday=pl.col("load").shift(48), last_week=pl.col("load").shift(336))
        .with_columns(pl.Series(name, part) for name, part in zip(EFFECTS, base.parts.T, strict=True))
        .filter(pl.col("time").dt.year() >= 2020)
        .select("time", "load", *EXPERTS, *EFFECTS)
    )


def ours(name, path):
    import tamcli
    from tamcli.engine.entries import run_entries
    from tamcli.engine.frames import forecast_columns, row_columns
    from tamcli.engine.inputs import read_panel_for
    from tamcli.engine.turns import learning_turns, make_walk, run_origin

    experts = EXPERTS if name == "opera" else ["base"]
    inputs = [*experts, *(EFFECTS if "formula" in LAYERS[name] else [])]
    frame = pl.read_parquet(path, columns=["time", "load", *inputs])
    spec = {
        "schema": {"time": "time", "target": "load", "inputs": dict.fromkeys(inputs, "known-future")},
        "horizon": 48,
        "every": "1d",
        "models": {expert: {"kind": "external", "column": expert} for expert in experts},
        "stack": [LAYERS[name]],
        "calibrate": False,
    }
    fitted = tamcli.fit(spec, frame, until="2020-12-31")
    frame = frame.filter(pl.col("time") >= pl.lit(START).str.to_datetime().dt.offset_by("-1d"))

    def one_pass():
        model, panel = fitted.shard().meeting(read_panel_for(fitted, frame))
        turns = learning_turns(model.job, model.series["clock"], run_origin(model.job, panel), 1, issue_last=False)
        walk, _ = make_walk(model.plan, model.job, panel, turns, model.count)
        forecast = run_entries(model, model.plan, walk, model.states)[name]
        columns = forecast_columns(forecast, slice(None), model.job.quantiles)
        return pl.DataFrame([*row_columns(panel, walk.rows), *columns])

    seconds, rows = best_of(9, one_pass)
    actual = frame["load"].tail(rows.height)
    if name == "conformal":
        return {"seconds": seconds, "result": actual.is_between(rows["q0.1"], rows["q0.9"]).mean()}
    return {"seconds": seconds, "result": ((actual - rows["forecast"]) ** 2).mean() ** 0.5}


def theirs(name, path):
    import pandas as pd
    import tam

    frame = pd.read_parquet(path)
    frame = frame.assign(group=frame.time.dt.hour * 2 + frame.time.dt.minute // 30, residual=frame.load - frame.base)
    before, frame = frame[frame.time < START], frame[frame.time >= START].reset_index(drop=True)
    where = {"group_col": "group", "date_col": "time"}

    def kalman():
        formula = "residual ~ " + " + ".join(f"l({name})" for name in EFFECTS)
        layer = tam.KalmanTAM(formula, process_noise_var=1e-4, calibration_data=before, **where)
        return layer.predict_online(frame)

    def adaptive():
        return tam.AdaptiveTAM(f"residual ~ {TERMS}", 1, 90, 1, **where).predict_online(frame)

    def opera():
        return tam.OperaTAM(target_col="load", expert_cols=EXPERTS, **where).predict_online(frame)

    def conformal():
        """One level for each half-hour, so that, like ours, it learns only from the days before."""
        intervals = []
        for (_, past), (_, rows) in zip(before.groupby("group"), frame.groupby("group"), strict=True):
            radius = tam.SafetyTAM(0.2).calibrate(past.load.values, past.base.values).conformal_quantile
            intervals.append(tam.adaptive_conformal_intervals(radius, rows.base.values, rows.load.values, 0.2, 0.01))
        return pd.concat(intervals)

    with contextlib.redirect_stdout(io.StringIO()):
        seconds, rows = best_of(3, {one.__name__: one for one in (kalman, adaptive, opera, conformal)}[name])
    if name == "conformal":
        return {"seconds": seconds, "result": float(rows["Covered"].mean())}
    truth, column = PEER_COLUMNS[name]
    errors = rows[truth] - rows[column]
    return {"seconds": seconds, "result": float((errors**2).mean() ** 0.5)}


def main():
    parser = arguments(__doc__)
    parser.add_argument("names", nargs="*", default=list(LAYERS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "forecasts.parquet")
        prepare(options.data).write_parquet(path)
        print_header("Layer", "tam, s", "tam-ml, s", "Speed-up", "tam: RMSE or coverage", "tam-ml")
        for name in options.names:
            own, peer = in_process(ours, name, path), in_process(theirs, name, path, python=options.peer_python)
            print_row(
                name, own["seconds"], peer["seconds"], peer["seconds"] / own["seconds"], own["result"], peer["result"]
            )


if __name__ == "__main__":
    dispatch(main, [ours, theirs])
