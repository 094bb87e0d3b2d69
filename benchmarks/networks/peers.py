"""Train a peer's TFT on one task, and print its speed, validation curve and test scores as JSON.

peers.py TASKS_JSON DATA_DIR PEER TASK [--steps N] [--threads N] [--drop COLUMN] [--speed-only]
Needs polars, pyarrow, neuralforecast and pytorch-forecasting. The peers are used through their public interfaces only.
"""

import argparse
import copy
import json
import logging
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from problem import BATCH, LEVELS, Problem

QUIET = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False, "enable_model_summary": False}
WARM_STEPS = 3


def long_frame(problem: Problem) -> pd.DataFrame:
    """The peers take no missing values, so gaps are filled and `available_mask` marks the real targets."""
    count, length = problem.y.shape
    columns = {"y": problem.y, **problem.future}
    frame = pd.DataFrame(
        {name: pd.DataFrame(v).ffill(axis=1).bfill(axis=1).to_numpy().ravel() for name, v in columns.items()}
    )
    for name in problem.future:
        frame[name] = (frame[name] - frame[name].mean()) / frame[name].std()
    return frame.assign(
        unique_id=np.repeat(np.arange(count), length),
        ds=np.tile(np.arange(length), count),
        available_mask=np.isfinite(problem.y).ravel().astype(float),
    )


def static_frame(problem: Problem) -> pd.DataFrame:
    return problem.keys.select(problem.task["static"] or "row").to_pandas()[problem.task["static"]]


def recorder(base: type, clock, every: int):
    """A Lightning callback that notes the time at each step and keeps the weights every so often."""

    class Recorder(base):
        times, snapshots = [], {}

        def on_train_start(self, *_):
            self.times.append(clock())

        def on_train_batch_end(self, trainer, module, *_):
            self.times.append(clock())
            if (len(self.times) - 1) % every == 0:
                self.snapshots[len(self.times) - 1] = copy.deepcopy(module.state_dict())

    return Recorder()


def neuralforecast(problem: Problem, steps: int, clock, every: int):
    from neuralforecast import NeuralForecast
    from neuralforecast.losses.pytorch import MQLoss
    from neuralforecast.models import TFT
    from pytorch_lightning import Callback

    shape, frame, record = problem.shape, long_frame(problem), recorder(Callback, clock, every)
    static = static_frame(problem)
    for name in static:
        values = static[name] if pd.api.types.is_numeric_dtype(static[name]) else pd.factorize(static[name])[0]
        static[name] = (values - values.mean()) / values.std()
    model = TFT(
        h=problem.horizon, input_size=shape.lookback, hidden_size=shape.hidden, n_head=shape.heads,
        futr_exog_list=list(problem.future), stat_exog_list=list(static) or None, loss=MQLoss(quantiles=LEVELS),
        max_steps=steps, windows_batch_size=BATCH, valid_batch_size=BATCH, val_check_steps=steps,
        learning_rate=3e-3, num_lr_decays=3, callbacks=[record], accelerator="cpu", **QUIET,
    )  # fmt: skip
    forecaster = NeuralForecast([model], freq=1)

    def statics(rows: np.ndarray) -> pd.DataFrame | None:
        return static.iloc[rows].assign(unique_id=np.arange(len(rows))) if len(static.columns) else None

    forecaster.fit(frame[frame.ds < problem.valid[0]], static_df=statics(np.arange(len(problem.y))))

    def predictor(starts: np.ndarray):
        firsts = (np.arange(len(problem.y))[:, None] * problem.y.shape[1] + starts).ravel()
        offsets = np.arange(-shape.lookback, problem.horizon)
        windows = frame.iloc[(firsts[:, None] + offsets).ravel()].assign(
            unique_id=np.repeat(np.arange(len(firsts)), len(offsets)), ds=np.tile(offsets, len(firsts))
        )
        past, future = windows[windows.ds < 0], windows[windows.ds >= 0].drop(columns=["y", "available_mask"])
        rows = statics(firsts // problem.y.shape[1])
        return lambda: forecaster.predict(past, rows, future).iloc[:, -len(LEVELS) :].to_numpy()

    return forecaster.models[0], record, predictor


def pytorch_forecasting(problem: Problem, steps: int, clock, every: int):
    from lightning.pytorch import Callback, Trainer
    from pytorch_forecasting import QuantileLoss, TemporalFusionTransformer, TimeSeriesDataSet

    shape, static, record = problem.shape, static_frame(problem), recorder(Callback, clock, every)
    frame = long_frame(problem).join(static, on="unique_id")
    texts = [name for name in static if not pd.api.types.is_numeric_dtype(static[name])]
    training = TimeSeriesDataSet(
        frame[frame.ds < problem.valid[0]], time_idx="ds", target="y", group_ids=["unique_id"], weight="available_mask",
        max_encoder_length=shape.lookback, max_prediction_length=problem.horizon,
        time_varying_known_reals=list(problem.future), time_varying_unknown_reals=["y"],
        static_categoricals=texts, static_reals=[name for name in static if name not in texts],
    )  # fmt: skip
    model = TemporalFusionTransformer.from_dataset(
        training, hidden_size=shape.hidden, hidden_continuous_size=shape.hidden, attention_head_size=shape.heads,
        loss=QuantileLoss(LEVELS), learning_rate=3e-3, optimizer="adam",
    )  # fmt: skip

    class Decay(Callback):
        """The schedule that neuralforecast is given: the rate halves after each third."""

        def on_train_batch_start(self, trainer, *_):
            trainer.optimizers[0].param_groups[0]["lr"] = 3e-3 / 2 ** (3 * trainer.global_step // steps)

    trainer = Trainer(max_steps=steps, gradient_clip_val=0.1, callbacks=[record, Decay()], accelerator="cpu", **QUIET)
    trainer.fit(model, training.to_dataloader(train=True, batch_size=BATCH))

    def predictor(starts: np.ndarray):
        recent = frame[frame.ds.between(starts[0] - shape.lookback, starts[-1] + problem.horizon - 1)]
        windows = TimeSeriesDataSet.from_dataset(training, recent, stop_randomization=True)
        windows = windows.filter(lambda index: index.time_idx_first_prediction.isin(starts))
        loader = windows.to_dataloader(train=False, batch_size=BATCH)
        return lambda: model.predict(loader, mode="quantiles", trainer_kwargs={"accelerator": "cpu", **QUIET}).numpy()

    return model, record, predictor


def main() -> None:
    peers = {"neuralforecast": neuralforecast, "pytorch-forecasting": pytorch_forecasting}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("task")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--drop", action="append", default=[])
    parser.add_argument("--speed-only", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    # With one thread, processor time is the time that an idle machine would take.
    clock = time.process_time if args.threads == 1 else time.perf_counter
    problem = Problem(args.task, args.tasks, args.data, tuple(args.drop))
    model, record, predictor = peers[args.peer](problem, args.steps, clock, max(1, args.steps // 12))

    def scores(starts: np.ndarray, predict) -> dict[str, float]:
        return problem.scores(starts, np.sort(predict()).reshape(len(problem.y), len(starts), problem.horizon, -1))

    result = {"model": args.peer, "task": args.task, "threads": args.threads, "covariates": len(problem.future)}
    result["trained_per_second"] = BATCH / float(np.median(np.diff(record.times)[WARM_STEPS:]))
    if not args.speed_only:
        validate, curve = predictor(problem.valid), []
        for step, weights in record.snapshots.items():
            model.load_state_dict(weights)
            curve.append(
                {"step": step, "seconds": record.times[step] - record.times[0], **scores(problem.valid, validate)}
            )
        model.load_state_dict(record.snapshots[min(curve, key=lambda point: point["loss"])["step"]])
        result |= {"curve": curve, "test": scores(problem.test, predictor(problem.test))}
    predict, seconds = predictor(problem.timed), []
    for _ in range(2):
        began = clock()
        predict()
        seconds.append(clock() - began)
    print(json.dumps(result | {"predicted_per_second": len(problem.y) * len(problem.timed) / min(seconds)}))


if __name__ == "__main__":
    main()
