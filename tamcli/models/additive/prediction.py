"""Forecasts from fitted coefficients."""

import numpy as np

from tamcli.data.arrays import Array, Arrays, lookup
from tamcli.data.panel import Panel
from tamcli.effects.formula import Formula
from tamcli.formula.grouping import Grouping
from tamcli.formula.rows import Rows
from tamcli.formula.transforms import TRANSFORMS
from tamcli.formula.variables import Variable
from tamcli.models.additive.cells import Cells, Tile
from tamcli.models.additive.design import Design
from tamcli.models.forecast import Forecast, Status, status_of
from tamcli.runtime.threads import thread_map


def forecast(formula: Formula, learnt: Arrays, panel: Panel, rows: Rows, with_parts: bool) -> Forecast:
    design, grouping = Design.restore(formula, learnt), Grouping.restore(formula.groups, learnt)
    inputs = formula.inputs
    values = dict(zip(inputs, thread_map(lambda variable: variable.read(panel, rows), inputs), strict=True))
    series, group = panel.ids[rows.series], grouping.of(panel, rows)
    cell = lookup(learnt["cells"], np.where(group < 0, -1, series * grouping.count + group))

    usable = cell >= 0
    status = status_of(learnt["status"], series)
    status[~usable & (status == Status.OK)] = Status.SHORT_HISTORY
    status[(group < 0) & (status == Status.SHORT_HISTORY)] = Status.NEW_LEVEL
    for variable, column in values.items():
        if (missing := usable & np.isnan(column)).any():
            status[missing] = Status.SHORT_HISTORY if variable.lookback(panel.grid) else Status.MISSING_INPUT
            usable &= ~missing
    for effect, own in zip(formula.effects, design.learnt, strict=True):
        if np.any(unseen := effect.unseen(own, values)):
            status[usable & unseen] = Status.NEW_LEVEL

    point = np.full(len(rows), np.nan)
    parts = np.zeros((len(rows), len(formula.effects))) if with_parts else None
    if usable.any():
        cells = Cells.arrange(cell, usable)
        terms = _terms(
            design, learnt, cells, {variable: column[cells.order] for variable, column in values.items()}, with_parts
        )
        point[cells.order] = terms[0]
        if parts is not None:
            parts[cells.order] = terms[1:].T - learnt["centres"][cell[cells.order]]
        for name in formula.target.transforms:
            point = TRANSFORMS[name].mean(point, learnt["variance"][cell])
    return Forecast(point, status, parts=parts)


def _terms(design: Design, learnt: Arrays, cells: Cells, values: dict[Variable, Array], with_parts: bool) -> Array:
    """(1, n) Φθ for the arranged rows and, if asked, below it each effect's share."""
    low, high, coefficients = (learnt[name][cells.ids] for name in ("low", "high", "coefficients"))
    spans = [slice(None), *(design.columns if with_parts else [])]
    terms = np.empty((len(spans), cells.counts.sum()))

    def evaluate(tile: Tile) -> None:
        flat = np.empty((design.width, tile.rows.size))
        design.fill(tile.chunk(values, low, high), flat)
        basis, theta = flat.reshape(-1, *tile.rows.shape).transpose(1, 0, 2), coefficients[tile.cells, None]
        for term, columns in zip(terms, spans, strict=True):
            term[tile.rows] = (theta[..., columns] @ basis[:, columns])[:, 0]

    thread_map(evaluate, cells.tiles(design.width))
    return terms
