"""Backtest one kind of network, with its default settings and no layer, on the suite's test periods.

accuracy.py TASKS_JSON DATA_DIR KIND [TASK ...] [--seed N]
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import polars as pl
from problem import LEVELS, Problem

import tamcli


def as_array(problem: Problem, forecasts: pl.DataFrame) -> np.ndarray:
    """(series, window, step, level)."""
    task = problem.task
    rows = forecasts.with_columns(one=1).join(
        problem.keys.select("one", *task["series"], "row"), on=["one", *task["series"]]
    )
    position = problem.times.search_sorted(rows[task["time"]].cast(pl.Datetime)).to_numpy()
    values = np.full((*problem.y.shape, len(LEVELS)), np.nan)
    values[rows["row"].to_numpy(), position] = rows.select(f"q{level}" for level in LEVELS)
    return values[:, problem.test[:, None] + np.arange(problem.horizon)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("kind", choices=["dense", "tft"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seed", type=int, default=42)
    args = parser.parse_args()
    for name in args.names or json.loads(args.tasks.read_text()):
        problem = Problem(name, args.tasks, args.data)
        models = {"network": {"kind": args.kind, "seed": args.seed}}
        spec = {"schema": problem.schema, "horizon": problem.horizon, "models": models, "calibrate": False}
        period = {key: problem.task[key] for key in ("start", "end", "stride")}
        began, used = time.perf_counter(), time.process_time()
        forecasts = tamcli.backtest(spec, problem.frame, **period).forecasts
        cost = f"{time.perf_counter() - began:5.1f} s, {time.process_time() - used:5.1f} s of processor"
        scores = problem.scores(problem.test, as_array(problem, forecasts))
        print(f"{name:16} MASE {scores['mase']:.3f}  SQL {scores['loss']:.3f}  {cost}", flush=True)


if __name__ == "__main__":
    main()
