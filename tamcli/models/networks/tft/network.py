"""Fitting and running a Temporal Fusion Transformer."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from tamcli.data.arrays import Array, Arrays, nested
from tamcli.data.panel import Panel
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.models.forecast import Forecast
from tamcli.models.networks.ensemble import load_members, train_members
from tamcli.models.networks.explanation import crossing_rate
from tamcli.models.networks.inputs import (
    affordable,
    declared_inputs,
    distinct_origins,
    input_status,
    output_levels,
    same_arrays,
    thinned,
)
from tamcli.models.networks.layers.pinball import pinball_loss
from tamcli.models.networks.layers.stack import stretched
from tamcli.models.networks.layers.transformer import TemporalFusionTransformer
from tamcli.models.networks.outputs import as_forecast, emphasis, scaled_target
from tamcli.models.networks.runtime import torch_threads
from tamcli.models.networks.tft.model import Tft
from tamcli.models.networks.tft.windows import Windows, columns, learn_encoding
from tamcli.models.networks.training import Examples
from tamcli.runtime.threads import jobs, thread_map

_UNITS_AT_ONCE = 800_000
"""The size of one layer's output that keeps a thread busy and stays in its cache."""

_WINDOWS_INSPECTED, _ATTENTION_AT_ONCE = 128, 5_000_000
_UNSEEN_ONE_IN = 31
_SPACINGS_IN_LOOKBACK = 24


def fit(model: Tft, job: Job, whole: Panel, earlier: Arrays | None) -> Arrays:
    panel = affordable(whole, model.seed)
    learnt = learn_encoding(model, job, panel, whole.count)
    windows = Windows(model, job, panel, learnt)
    examples, origins, skipped = _examples(model, job, windows, learnt)
    if not len(examples.age):
        return {"skipped": np.array(skipped)}
    layout = ["calendar", "seasons", *(name for name in learnt if name.startswith("seen"))]
    before = earlier if earlier and same_arrays(earlier, learnt, layout) else None
    # Threads that wait for each other after every small operation only slow it down.
    length = model.encoder_steps(job) // model.windows_per_stretch(job) + len(job.steps)
    units = model.hidden * length * model.batch_size // model.window_size(job)
    threads = max(1, min(jobs() // model.members, 2 * units // _UNITS_AT_ONCE))
    members = train_members(lambda: build(model, job, learnt), examples, [model] * model.members, before, threads)
    # The newest origins' windows run past the end of the data.
    latest = origins[np.argsort(np.abs(examples.age - 2 * len(job.steps)), kind="stable")[:_WINDOWS_INSPECTED]]
    insight = _insight(model, learnt | members, job, windows, latest)
    return learnt | members | nested({"insight": insight}) | {"skipped": np.array(skipped)}


def _examples(model: Tft, job: Job, windows: Windows, learnt: Arrays) -> tuple[Examples, Rows, int]:
    """A stretch from each origin that has a scale and a first target; those origins; and the targets skipped."""
    panel = windows.panel
    count, spacing = model.windows_per_stretch(job), max(1, windows.lookback // _SPACINGS_IN_LOOKBACK)
    weights = np.nan_to_num(panel.columns[panel.schema.weight]) if panel.schema.weight else np.ones(len(panel.target))
    usable = ~np.isnan(panel.target) & (weights > 0)
    wanted = int(usable.sum())
    for name in model.future_inputs(job.scope):
        usable &= ~np.isnan(panel.columns[name])
    targets, weights = np.append(np.where(usable, panel.target, np.nan), np.nan), np.append(weights, 0)

    rows = Rows(panel.series[usable], panel.times[usable] - job.steps[0], panel.times[usable])
    level, scale = model.rhythm(job).level_and_scale(job.scope.target, panel, rows)
    rows, level, scale = rows[scale > 0], level[scale > 0], scale[scale > 0]
    age = panel.last_target[rows.series] - rows.time
    stress = emphasis(panel, rows.series, scale, age)
    offsets = spacing * np.arange(count)[:, None] + windows.steps
    levels = torch.tensor(output_levels(job), device=job.device)
    static_categories = np.array([size > 0 for _, size in columns(job, learnt)["static"]], bool)

    def loss(network: nn.Module, chosen: Array) -> Tensor:
        series, origin = rows.series[chosen], rows.origin[chosen]
        given = windows.cut(series, origin, level[chosen], scale[chosen], count, spacing)
        if network.training:
            # Hiding a level now and then teaches the slot for unseen ones the average effect.
            given.static[(chosen % _UNSEEN_ONE_IN == 0)[:, None, None] & static_categories] = np.nan
        positions = windows.positions(series, origin, offsets)
        y = scaled_target(targets[positions], level[chosen, None, None], scale[chosen, None, None])
        weight = (weights[positions] * stress[chosen, None, None]).astype(np.float32)
        y, weight = (torch.as_tensor(array, device=job.device).flatten(0, 1) for array in (y, weight))
        return pinball_loss(stretched(network(given).quantiles), y, levels, weight)

    return (
        Examples(loss, age, int(np.ptp(offsets)) + 1, count * model.window_size(job)),
        rows,
        wanted - int(usable.sum()),
    )


def predict(model: Tft, learnt: Arrays, job: Job, panel: Panel, rows: Rows) -> Forecast:
    networks = load_members(lambda: build(model, job, learnt), learnt, model.members)
    origins, of_row = distinct_origins(rows)
    level, scale = model.rhythm(job).level_and_scale(job.scope.target, panel, origins)
    windows = Windows(model, job, panel, learnt)
    size = max(1, _UNITS_AT_ONCE // (max(model.hidden, len(windows.steps)) * (windows.lookback + len(windows.steps))))

    def run(start: int) -> Array:
        some = slice(start, start + size)
        given = windows.cut(origins.series[some], origins.origin[some], level[some], scale[some])
        with torch.inference_mode():
            return torch.stack([stretched(network(given).quantiles) for network in networks]).mean(0).cpu().numpy()

    with torch_threads(1):
        outputs = np.concatenate(thread_map(run, range(0, len(origins), size)))
    status = input_status(declared_inputs(job.scope), learnt, panel, rows)
    return as_forecast(
        job, panel, rows, outputs[of_row, rows.step - job.steps[0]], level[of_row], scale[of_row], status
    )


def inspect(model: Tft, learnt: Arrays, job: Job, panel: Panel, rows: Rows) -> Arrays:
    origins = thinned(distinct_origins(rows)[0], _WINDOWS_INSPECTED)
    return _insight(model, learnt, job, Windows(model, job, panel, learnt), origins)


def _insight(model: Tft, learnt: Arrays, job: Job, windows: Windows, origins: Rows) -> Arrays:
    """The mean selection weights, and the mean attention by steps before the time being forecast."""
    steps, length = len(windows.steps), windows.lookback + len(windows.steps)
    origins = thinned(origins, max(1, _ATTENTION_AT_ONCE // (steps * length)))
    level, scale = model.rhythm(job).level_and_scale(job.scope.target, windows.panel, origins)
    given = windows.cut(origins.series, origins.origin, level, scale)
    with torch.inference_mode(), torch_threads(1):
        readings = [
            network(given) for network in load_members(lambda: build(model, job, learnt), learnt, model.members)
        ]

    def mean(tensors: Iterable[Tensor]) -> Array:
        return torch.stack(list(tensors)).mean(0).cpu().numpy()

    insight = {"crossing_rate": crossing_rate(mean(stretched(reading.quantiles) for reading in readings))}
    for part, variables in columns(job, learnt).items():
        if variables:
            insight[f"{part} inputs/names"] = np.array([name for name, _ in variables], str)
            insight[f"{part} inputs/shares"] = mean(reading.selection[part].mean((0, 1)) for reading in readings)
    lags = windows.steps[:, None] - np.append(np.arange(1 - windows.lookback, 1), windows.steps)
    attention = np.bincount(lags.clip(0).ravel(), mean(reading.attention.mean(0) for reading in readings).ravel())
    return insight | {"attention": np.array([np.arange(len(attention)), attention / steps])}


def build(model: Tft, job: Job, learnt: Arrays) -> nn.Module:
    static, past, future = ([levels for _, levels in part] for part in columns(job, learnt).values())
    outputs = len(output_levels(job))
    return TemporalFusionTransformer(static, past, future, outputs, model.hidden, model.heads, model.dropout).to(
        job.device
    )
