"""Fitting and running a dense network."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from tamcli.data.arrays import Array, Arrays, nested
from tamcli.data.panel import Panel
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.models.forecast import Forecast
from tamcli.models.networks.dense.features import Reader
from tamcli.models.networks.dense.model import DenseModel
from tamcli.models.networks.ensemble import load_members, member_shares, train_members
from tamcli.models.networks.explanation import crossing_rate
from tamcli.models.networks.inputs import (
    affordable,
    distinct_origins,
    input_status,
    output_levels,
    same_arrays,
    thinned,
)
from tamcli.models.networks.layers.pinball import pinball_loss
from tamcli.models.networks.layers.stack import DenseStack
from tamcli.models.networks.outputs import as_forecast, emphasis, scaled_target
from tamcli.models.networks.runtime import torch_threads
from tamcli.models.networks.training import Examples

_FEW_ROWS, _TRAINING_ROWS = 60_000, 250_000
_ROWS_AT_ONCE, _ROWS_IN_CACHE = 200_000, 2048
_NEWEST = 3


def fit(model: DenseModel, job: Job, whole: Panel, earlier: Arrays | None) -> Arrays:
    panel = affordable(whole, model.seed)
    rows, skipped = _training_rows(model, job, panel)
    if not len(rows):
        return {"skipped": np.array(skipped)}
    anchor = int(earlier["anchor"]) if earlier and "anchor" in earlier else _choose_anchor(model, job, panel, rows)
    reader = Reader(job, model.rhythm(job), panel, rows, anchor)
    table, learnt = model.table(job.scope).learn(reader, whole.count)
    learnt["anchor"] = np.array(anchor)
    position, age = panel.position(rows.series, rows.time), panel.last_target[rows.series] - rows.time
    level, scale = reader.level_and_scale
    weights = emphasis(panel, rows.series, scale, age)
    if panel.schema.weight:
        weights *= panel.columns[panel.schema.weight][position]
    x, y, weight, levels = (
        torch.as_tensor(array, dtype=torch.float32, device=job.device)
        for array in (table, scaled_target(panel.target[position], level, scale), weights, output_levels(job))
    )

    def loss(network: nn.Module, chosen: Array) -> Tensor:
        index = torch.as_tensor(chosen, device=job.device)
        return pinball_loss(network(x.index_select(0, index)), y[index], levels, weight[index])

    layout = ["kept", *(name for name in learnt if name.startswith("levels"))]
    before = earlier if earlier and same_arrays(earlier, learnt, layout) else None
    members = train_members(lambda: build(model, job, learnt), Examples(loss, age), model.member_settings(), before)
    latest = np.argsort(age, kind="stable")[:_ROWS_IN_CACHE]
    insight = _insight(model, learnt | members, job, table[latest])
    return learnt | members | nested({"insight": insight}) | {"skipped": np.array(skipped)}


def predict(model: DenseModel, learnt: Arrays, job: Job, panel: Panel, rows: Rows) -> Forecast:
    table, rhythm = model.table(job.scope), model.rhythm(job)
    outputs = np.zeros((len(rows), len(output_levels(job))))
    status = input_status(table.variables, learnt, panel, rows)
    output = _ensemble(model, learnt, job)
    level, scale = np.empty((2, len(rows)))
    with torch.inference_mode(), torch_threads(1):
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            reader = Reader(job, rhythm, panel, rows[some], int(learnt["anchor"]))
            pieces = torch.split(torch.as_tensor(table.build(reader, learnt), device=job.device), _ROWS_IN_CACHE)
            outputs[some] = np.concatenate([output(piece) for piece in pieces])
            level[some], scale[some] = reader.level_and_scale
    return as_forecast(job, panel, rows, outputs, level, scale, status)


def inspect(model: DenseModel, learnt: Arrays, job: Job, panel: Panel, rows: Rows) -> Arrays:
    reader = Reader(job, model.rhythm(job), panel, thinned(rows, _ROWS_IN_CACHE), int(learnt["anchor"]))
    return _insight(model, learnt, job, model.table(job.scope).build(reader, learnt))


def _insight(model: DenseModel, learnt: Arrays, job: Job, table: Array) -> Arrays:
    """How far the median moves when each input's columns are set to their usual value, which is 0."""
    output = _ensemble(model, learnt, job)
    names, median = np.array(list(dict.fromkeys(learnt["names"])), str), output_levels(job).index(0.5)
    masks = [np.append(True, learnt["names"] != name) for name in names]
    with torch.inference_mode(), torch_threads(1):
        outputs, *without = (output(torch.as_tensor(table * mask, device=job.device)) for mask in (True, *masks))
    moves = np.array([np.abs(other - outputs)[:, median].mean() for other in without])
    return {"inputs/names": names, "inputs/shares": moves / (moves.sum() or 1), "crossing_rate": crossing_rate(outputs)}


def _ensemble(model: DenseModel, learnt: Arrays, job: Job) -> Callable[[Tensor], Array]:
    networks = load_members(lambda: build(model, job, learnt), learnt, model.members)
    shares = member_shares(learnt, model.members)
    return lambda table: torch.stack([network(table) for network in networks], -1).cpu().numpy() @ shares


def build(model: DenseModel, job: Job, learnt: Arrays) -> nn.Module:
    width, outputs = 1 + len(learnt["scalings"]), len(output_levels(job))
    return DenseStack(width, model.hidden, outputs, model.activation, model.dropout).to(job.device)


def _training_rows(model: DenseModel, job: Job, panel: Panel) -> tuple[Rows, int]:
    """Rows whose series had moved by their origin, and the number left out for a missing known-future input."""
    rows = job.training_rows(panel, job.origins_per_target(panel, _TRAINING_ROWS))
    if job.every and 0 < len(rows) < _FEW_ROWS:
        # A network would learn so few by heart, so as many again come from origins off the schedule.
        anytime = replace(job, every=None)
        others = anytime.training_rows(panel, anytime.origins_per_target(panel, _TRAINING_ROWS // 2))
        rows = rows[np.arange(max(len(rows), len(others))) % len(rows)]
        series, origin, time = np.hstack([(some.series, some.origin, some.time) for some in (rows, others)])
        rows = Rows(series, origin, time)
    rows = thinned(rows, _TRAINING_ROWS)
    complete, position = np.ones(len(rows), bool), panel.position(rows.series, rows.time)
    for name in model.future_inputs(job.scope):
        complete &= ~np.isnan(panel.columns[name][position])
    origins, of_row = distinct_origins(rows)
    scale = model.rhythm(job).level_and_scale(job.scope.target, panel, origins)[1][of_row]
    return rows[complete & (scale > 0)], len(np.unique(position[~complete]))


def _choose_anchor(model: DenseModel, job: Job, panel: Panel, rows: Rows) -> int:
    """Whichever mean lies nearer the targets: readings are squashed, so they are only precise near the level."""
    rhythm, rows = model.rhythm(job), thinned(rows, _FEW_ROWS)
    target = panel.target[panel.position(rows.series, rows.time)]

    def distance(anchor: int) -> float:
        level, scale = Reader(job, rhythm, panel, rows, anchor).level_and_scale
        return float(np.arcsinh(np.abs(scaled_target(target, level, scale))).mean())

    return min(rhythm.short, _NEWEST, key=distance)
