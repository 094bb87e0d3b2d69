"""Forecasts from fitted coefficients."""

from functools import partial

import numpy as np

from tamcli.data.arrays import Array, Arrays, lookup
from tamcli.data.panel import Panel
from tamcli.effects.formula import Formula
from tamcli.formula.grouping import Grouping
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.formula.variables import Variable
from tamcli.models.additive.cells import Cells
from tamcli.models.additive.design import Design
from tamcli.models.additive.families import FAMILIES
from tamcli.models.additive.links import in_target_units, inverse_of, over_ceiling
from tamcli.models.additive.method import Method
from tamcli.models.additive.reading import Reader
from tamcli.models.additive.scaling import Scaling
from tamcli.models.additive.serving import in_blocks
from tamcli.models.additive.terms import terms
from tamcli.models.forecast import Forecast, Status, status_of


def forecast(
    formula: Formula, method: Method, learnt: Arrays, job: Job, panel: Panel, rows: Rows, with_parts: bool
) -> Forecast:
    sources = {formula.target, *(source for variable in formula.variables for source in variable.sources)}
    lookbacks = [variable.lookback(job.grid) for variable in formula.variables]
    lookback = max([0 if method.pool == "none" else Scaling.lookback(formula, job), *lookbacks])
    return in_blocks(partial(_forecast, formula, method, learnt, job, with_parts), panel, rows, sources, lookback)


def _forecast(
    formula: Formula, method: Method, learnt: Arrays, job: Job, with_parts: bool, panel: Panel, rows: Rows
) -> Forecast:
    grouping, series = Grouping.restore(formula.groups, learnt), panel.ids[rows.series]
    status = status_of(learnt["status"], series)
    sets = 1 + len(job.quantiles) * (method.loss == "pinball")
    values = np.full((sets, len(rows)), np.nan)
    parts = np.zeros((len(rows), len(formula.effects))) if with_parts else None
    if not len(learnt["cells"]) or not len(rows):
        status[status == Status.OK] = Status.SHORT_HISTORY
        return Forecast(values[0], status, values[1:].T if sets > 1 else None, parts)

    design, reader, group = Design.restore(formula, learnt), Reader(panel, rows), grouping.of(panel, rows)
    inputs, own = reader.read(formula.inputs), np.where(group < 0, -1, series * grouping.count + group)
    cell, yardstick = lookup(learnt["cells"], own if method.pool == "none" else group), None
    usable = cell >= 0
    if method.pool != "none":
        scaled = Scaling.restore(formula, FAMILIES.get(method.family), job, learnt).apply(reader, inputs)
        inputs, yardstick = scaled.values, scaled.eta
        usable &= ~np.isnan(yardstick.level) & (status != Status.OUTSIDE_TRANSFORM)
        status[(scaled.filled | _fill_history(inputs, learnt, job)) & (status == Status.OK)] = Status.SHORT_HISTORY
    status[~usable & (status == Status.OK)] = Status.SHORT_HISTORY
    status[(group < 0) & (status == Status.SHORT_HISTORY)] = Status.NEW_LEVEL
    _mark_inputs(design, inputs, job, usable, status)

    if usable.any():
        cells, cell, coefficients = _coefficients(learnt, cell, own, usable)
        order, ranges = cells.order, (learnt["low"][cell], learnt["high"][cell])
        inputs = {variable: column[order] for variable, column in inputs.items()}
        found = terms(design, cells, inputs, ranges, coefficients, job.device, with_parts)
        cell, eta, scale = cell.repeat(cells.counts), found[:sets], np.float64(1)
        if yardstick:
            scale = yardstick.scale[order]
            eta = yardstick.level[order] + scale * eta
        inverse = inverse_of(formula.target, method, learnt["variance"][cell] * scale**2)
        excess = over_ceiling(formula.target, method, learnt, cell, eta[0], panel, rows, order)
        if excess is not None:
            status[order] = np.maximum(status[order], np.uint8(Status.OUT_OF_RANGE) * (excess > 0))
        held = eta if excess is None else eta - excess
        values[:, order] = inverse(held) if inverse else held
        if parts is not None:
            centred = (found[sets:] - learnt["centres"][cell].T) * scale
            parts[order] = (in_target_units(centred, inverse, eta[0], held[0]) if inverse else centred).T
    return Forecast(values[0], status, values[1:].T if sets > 1 else None, parts)


def _fill_history(inputs: dict[Variable, Array], learnt: Arrays, job: Job) -> Array:
    """Give a typical value to each number that a young series has too little history for; (n,) where that was done."""
    filled = np.False_
    for (variable, column), typical in zip(inputs.items(), learnt["typical"], strict=True):
        if variable.lookback(job.grid) and (missing := np.isnan(column)).any():
            column[missing], filled = typical, filled | missing
    return filled


def _mark_inputs(design: Design, inputs: dict[Variable, Array], job: Job, usable: Array, status: Array) -> None:
    for variable, column in inputs.items():
        if (missing := usable & np.isnan(column)).any():
            status[missing] = Status.SHORT_HISTORY if variable.lookback(job.grid) else Status.MISSING_INPUT
            usable &= ~missing
    for effect, own in zip(design.formula.effects, design.learnt, strict=True):
        if np.any(unseen := effect.unseen(own, inputs)):
            status[usable & unseen & (status == Status.OK)] = Status.NEW_LEVEL


def _coefficients(learnt: Arrays, cell: Array, own: Array, usable: Array) -> tuple[Cells, Array, Array]:
    """The usable rows arranged by their coefficients; the fitted cell of each such run; and (runs, sets, p)."""
    if "own/cells" not in learnt:
        cells = Cells.arrange(cell, usable)
        return cells, cells.ids, learnt["coefficients"][cells.ids]
    cells = Cells.arrange(own, usable)
    cell, departure = cell[cells.order][cells.starts], lookup(learnt["own/cells"], cells.ids)
    departures = learnt["own/departures"][departure] * (departure >= 0)[:, None]
    return cells, cell, learnt["coefficients"][cell] + departures[:, None]
