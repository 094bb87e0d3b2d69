"""Each effect's fit and predict beside tam-ml, and splines beside pyGAM too, on generated data.

All get the same rows, the same term at its default size and a fixed penalty, and give points only. A time is the best
of the runs that start within a second, after one on a few rows. Errors are on held-out rows, in units of the noise.
"""

import argparse
import contextlib
import io
import statistics
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_of, dispatch, in_process, print_header, print_row

SHAPES = {"long": (1, 100_000, 5_000), "many": (200, 365, 28)}
"""Series, and each one's rows to train on and to forecast."""
TERMS = {
    "l": "l(x)",
    "s": "s(x, k=10)",
    "f": "f(x, m=10)",
    "p": "p(x, deg=5)",
    "c": "c(g, n_cat=24)",
    "te": "te(s(x, k=10), s(u, k=10))",
    "rbf": "rbf(x, others='u', n_centers=50)",
    "n": "n(x, others='u', n_neurons=500)",
    "t": "t(x, others='u', n_trees=50, max_depth=5)",
    "w": "w(x, n_scales=5, n_locations=20)",
    "phys": "phys(x, basis='spline', k=20, D2=1)",
    "pid": "pid(x, w=7)",
    "lt": "lt(x, max_depth=4)",
}
HISTORY = 7
"""Rows before the origin that `predict` is given, for pid's window."""
NOISE = 0.3
AP = -5


def make_data(count, trained, horizon):
    rng, length = np.random.default_rng(0), trained + horizon
    x, u = rng.uniform(0, 1, (2, count * length))
    series, step = np.divmod(np.arange(len(x)), length)
    truth = np.sin(5 * x) + 2 * x + rng.normal(0, NOISE, len(x))
    frame = pl.DataFrame({"series": series, "ahead": step - trained + 1, "x": x, "u": u, "g": (24 * x).astype(int)})
    return frame.with_columns(truth=truth, time=datetime(2020, 1, 1) + pl.duration(hours=pl.col("ahead")))


def contest(path, term, prepare, fit, predict):
    """`predict` returns forecasts that end, for each series, with those of its held-out rows."""
    frame = pl.read_parquet(path).with_columns(y=pl.when(pl.col("ahead") < 1).then("truth"))
    truth = frame.filter(pl.col("ahead") > 0)["truth"].to_numpy().reshape(frame["series"].n_unique(), -1)
    used = ["series", "time", "y", *(name for name in "xug" if any(mark + name in term for mark in "('"))]
    past, recent = (
        prepare(frame.filter(rows).select(used)) for rows in (pl.col("ahead") < 1, pl.col("ahead") > -HISTORY)
    )
    with contextlib.redirect_stdout(io.StringIO()):
        fit(prepare(frame.filter(pl.col("ahead").is_between(-300, 0), series=0).select(used)))
        fitting, model = timed(lambda: fit(past))
        predicting, forecast = timed(lambda: predict(model, recent))
    error = np.reshape(forecast, (len(truth), -1))[:, -truth.shape[1] :] - truth
    return {"fit": fitting, "predict": predicting, "error": float(np.sqrt(np.mean(error**2)) / NOISE)}


def timed(work):
    deadline, best = time.perf_counter() + 1, np.inf
    while time.perf_counter() < deadline:
        seconds, result = best_of(1, work)
        best = min(best, seconds)
    return best, result


def formula(term):
    return f"y ~ {term[:-1]}, ap={AP})"


def ours(path, term, horizon):
    import tamcli

    def fit(frame):
        inputs = dict.fromkeys(frame.columns[3:], "known-future")
        schema = {"time": "time", "target": "y", "series": ["series"], "inputs": inputs}
        return tamcli.fit({"schema": schema, "horizon": horizon, "quantiles": [], "formula": formula(term)}, frame)

    return contest(
        path, term, lambda rows: rows, fit, lambda model, rows: tamcli.predict(model, rows)["forecast"].to_numpy()
    )


def tam_ml(path, term, horizon):
    import tam

    def fit(frame):
        return tam.StaticTAM(formula=formula(term), group_col="series", date_col="time").fit(frame)

    def prepare(rows):
        return rows.fill_null(0).to_pandas()

    return contest(path, term, prepare, fit, lambda model, rows: model.predict(rows)["Estimatedy"].to_numpy())


def pygam(path, term, horizon):
    from pygam import LinearGAM, s, te

    def prepare(rows):
        return [(one[:, 3:].to_numpy(), one["y"].to_numpy()) for one in rows.partition_by("series")]

    def fit(series):
        def terms(rows):
            return (
                te(0, 1, n_splines=13, lam=rows * 10**AP) if term[0] == "t" else s(0, n_splines=13, lam=rows * 10**AP)
            )

        return [LinearGAM(terms(len(y))).fit(x, y) for x, y in series]

    def predict(models, series):
        return [model.predict(x) for model, (x, _) in zip(models, series, strict=True)]

    return contest(path, term, prepare, fit, predict)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has tam-ml and pyGAM")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--effects", nargs="+", choices=TERMS, default=list(TERMS))
    options = parser.parse_args()
    print_header("Shape", "Effect", "Peer", "Fit, ms", "Peer's", "Predict, ms", "Peer's", "Both", "Error", "Peer's")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for shape in options.shapes:
            make_data(*SHAPES[shape]).write_parquet(path := Path(folder) / "data.parquet")
            for name in options.effects:
                job = path, TERMS[name], SHAPES[shape][-1]
                own = in_process(ours, *job)
                for peer in (tam_ml, pygam) if name in ("s", "te") else (tam_ml,):
                    other = in_process(peer, *job, python=options.peer_python)
                    ratio = (other["fit"] + other["predict"]) / (own["fit"] + own["predict"])
                    times = [1000 * result[verb] for verb in ("fit", "predict") for result in (own, other)]
                    label = "tam-ml" if peer is tam_ml else "pyGAM"
                    print_row(shape, f"`{name}`", label, *times, f"{ratio:.1f}x", own["error"], other["error"])
                    ratios += [ratio] * (peer is tam_ml)
    print(f"\nBeside tam-ml: geometric mean {statistics.geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x.")


if __name__ == "__main__":
    dispatch(main, [ours, tam_ml, pygam])
