"""Score `tam init`, and perhaps `tam search`, on a suite, beside the peers in its peers.json."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from tasks import LEVELS, ROLES, read_tasks

sys.path.append(str(Path(__file__).parents[1]))
from harness import print_header, print_row


def forecast(task, budget, folder):
    """The spec is written from the rows before the test period."""

    def tam(*words):
        subprocess.run([sys.executable, "-m", "tamcli", *map(str, words), "--quiet"], cwd=folder, check=True)

    task.history.write_parquet(folder / "history.parquet")
    task.frame.write_parquet(folder / "data.parquet")
    roles = [f"--{role.replace('_', '-')}={','.join(getattr(task, role))}" for role in ROLES if getattr(task, role)]
    tam("init", "history.parquet", "--time", task.time, "--target", task.target, "--horizon", task.horizon, *roles)
    if budget:
        tam("search", "spec.yaml", "history.parquet", "--budget", budget)
    period = ["--start", task.start, "--end", task.end, "--stride", task.stride]
    tam("backtest", "best.yaml" if budget else "spec.yaml", "data.parquet", "-o", "run", *period)
    rows = pl.read_parquet(folder / "run" / "forecasts.parquet")
    return np.stack([task.array(f"q{level}", rows) for level in LEVELS], axis=-1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="the folder with tasks.json and peers.json")
    parser.add_argument("names", nargs="*", help="tasks; by default, all")
    parser.add_argument("--data", type=Path, help="the folder of data sets; by default, the suite's")
    parser.add_argument("--search", metavar="BUDGET")
    options = parser.parse_intermixed_args()
    theirs, ours = json.loads((options.suite / "peers.json").read_text()), {}
    peers = sorted(next(iter(theirs.values())))
    print_header("Task", "MASE", *peers, "Quantile loss", "Coverage", "Seconds")
    for name, task in read_tasks(options.suite, options.data or options.suite, options.names).items():
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            quantiles = forecast(task, options.search, Path(folder))
            seconds = time.perf_counter() - began
        own = ours[name] = task.score(quantiles)
        figures = (own["mase"], *(theirs[name][peer]["mase"] for peer in peers), own["sql"])
        print_row(name, *(f"{figure:.3f}" for figure in figures), f"{own['coverage']:.1%}", seconds)
    print()
    print_header("Geometric mean of tam's over", *peers)
    for metric in ("mase", "sql"):
        ratios = ([ours[name][metric] / theirs[name][peer].get(metric, np.nan) for name in ours] for peer in peers)
        print_row(metric, *map(statistics.geometric_mean, ratios))


if __name__ == "__main__":
    main()
