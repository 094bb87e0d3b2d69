"""Score and time a peer on a suite, and add it to a peers.json. Run it with a Python that has the peer, and polars."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import polars as pl
from tasks import LEVELS, read_tasks

CHRONOS_CONTEXT, STATISTICAL_SEASONS = 2048, 56


def statsforecast(task):
    """AutoETS; MSTL where the season is too long for it."""
    from statsforecast.models import MSTL, AutoETS

    periods = [task.season, *([7 * task.season] if task.frequency.endswith(("m", "h")) else [])]
    model = AutoETS(task.season) if task.season <= 12 else MSTL([n for n in periods if 2 * n < task.first])
    context = STATISTICAL_SEASONS * task.season

    def window(start, spans):
        histories = (pl.Series(task.y[span][-context:]).fill_nan(None).forward_fill().drop_nulls() for span in spans)
        found = (model.forecast(history.to_numpy(), task.horizon, level=[80]) for history in histories)
        return [np.column_stack([one["lo-80"], one["mean"], one["hi-80"]]) for one in found]

    return window


def chronos_2(task):
    from chronos import Chronos2Pipeline

    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    inputs = {name: task.array(name) for name in (*task.known_future, *task.observed_past)}

    def window(start, spans):
        ahead = slice(start, start + task.horizon)
        questions = [
            {
                "target": task.y[span][-CHRONOS_CONTEXT:],
                "past_covariates": {name: values[span][-CHRONOS_CONTEXT:] for name, values in inputs.items()},
                "future_covariates": {name: inputs[name][span[0], ahead] for name in task.known_future},
            }
            for span in spans
        ]
        found, _ = pipeline.predict_quantiles(questions, task.horizon, LEVELS.tolist(), batch_size=64)
        return [one[0].numpy() for one in found]

    return window


def forecast(task, window):
    quantiles, known = np.full((*task.y.shape, len(LEVELS)), np.nan), ~np.isnan(task.y)
    tested, begins = np.flatnonzero(known[:, task.first :].any(1)), known.argmax(1)
    for start in task.starts:
        spans = [(series, slice(min(begins[series], start - 1), start)) for series in tested]
        place = np.s_[tested, start : start + task.horizon]
        quantiles[place] = np.array(window(start, spans))[:, : quantiles[place].shape[1]]
    return quantiles.clip(min=0) if np.nanmin(task.y[:, : task.first]) >= 0 else quantiles


def main():
    peers = {peer.__name__: peer for peer in (statsforecast, chronos_2)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("suite", type=Path, help="the folder with tasks.json")
    parser.add_argument("names", nargs="*", help="tasks; by default, all")
    parser.add_argument("--data", type=Path, help="the folder of data sets; by default, the suite's")
    parser.add_argument("--output", type=Path, required=True, help="the peers.json to add to")
    options = parser.parse_intermixed_args()
    for name, task in read_tasks(options.suite, options.data or options.suite, options.names).items():
        window = peers[options.peer](task)
        began = time.perf_counter()
        figures = task.score(forecast(task, window)) | {"seconds": time.perf_counter() - began}
        print(name, {key: round(float(value), 4) for key, value in figures.items()}, flush=True)
        scores = json.loads(options.output.read_text()) if options.output.exists() else {}
        scores.setdefault(name, {})[options.peer] = figures
        options.output.write_text(json.dumps(scores, indent=1))


if __name__ == "__main__":
    main()
