"""Train tam's TFT as peers.py trains a peer's, and print the same JSON.

ours.py TASKS_JSON DATA_DIR TASK [--batches N N ...] [--threads N] [--drop COLUMN] [--set JSON]
It has the peers' size and inputs, and one member. Each point of its curve is a whole fit, preparation included.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from problem import BATCH, LEVELS, Problem

from tamcli.data.build import build_panel
from tamcli.data.duration import Duration
from tamcli.data.schema import Schema
from tamcli.formula.job import Job
from tamcli.formula.scope import Scope
from tamcli.models.networks.tft.model import Tft
from tamcli.runtime.threads import using_jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("task")
    parser.add_argument("--batches", type=int, nargs="+", default=[100, 200, 400, 800])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--drop", action="append", default=[])
    parser.add_argument("--set", type=json.loads, default={}, help="more settings of the model")
    args = parser.parse_args()
    clock = time.process_time if args.threads == 1 else time.perf_counter
    problem = Problem(args.task, args.tasks, args.data, tuple(args.drop))
    shape = problem.shape

    schema = Schema.model_validate(problem.schema)
    panel = build_panel(problem.frame, schema)
    start = panel.first.min()
    panel = panel.ending(np.full(panel.count, start + len(problem.times) - 1))
    scope = Scope(schema, Duration(problem.horizon), 0, panel.grid.frequency, frozenset(panel.levels))
    job = Job(scope, panel.grid, None, None, tuple(LEVELS))
    training = panel.until(np.full(panel.count, start + problem.valid[0] - 1))
    size = {"lookback": shape.lookback, "hidden": shape.hidden, "heads": shape.heads, "batch_size": BATCH}
    same = size | {"calendar": list(shape.calendar), "seasonal": False, "members": 1, "validation": 0.0} | args.set

    def forecast(starts: np.ndarray) -> np.ndarray:
        rows = job.rows(np.repeat(np.arange(panel.count), len(starts)), np.tile(start + starts - 1, panel.count))
        quantiles = np.sort(model.predict(learnt, job, panel, rows).quantiles)
        return quantiles.reshape(panel.count, len(starts), problem.horizon, -1)

    curve = []
    with using_jobs(args.threads):
        Tft.model_validate(same | {"batches": 2}).fit(job, training)  # Imports torch, as the peers have by now.
        for batches in args.batches:
            model, began = Tft.model_validate(same | {"batches": batches}), clock()
            learnt = model.fit(job, training)
            point = {"step": int(learnt["member0/curve"][-1, 0]), "seconds": clock() - began}
            curve.append(point | problem.scores(problem.valid, forecast(problem.valid)))
        seconds = []
        for _ in range(2):
            began = clock()
            forecast(problem.timed)
            seconds.append(clock() - began)
    result = {"model": "tam", "task": args.task, "threads": args.threads, "covariates": len(problem.future)}
    result["trained_per_second"] = BATCH * curve[-1]["step"] / curve[-1]["seconds"]
    print(
        json.dumps(result | {"curve": curve, "predicted_per_second": panel.count * len(problem.timed) / min(seconds)})
    )


if __name__ == "__main__":
    main()
