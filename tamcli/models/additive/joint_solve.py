"""The joint fit: from the leaves' own fits, the change that minimises the weighted squared error of every node.

A node's weight is the inverse of its mean squared residual under those fits. A cell's own errors and penalty rise by
|z|² when its coefficients move by Lz, L being the root of their covariance. With Z = ΦL and A summing the leaves,

    (I + ZᵀAᵀWAZ)·z = ZᵀAᵀWA·r,

which is well conditioned, and which conjugate gradients solve without forming it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, Arrays, lookup, pick, starts_of
from tamcli.data.hierarchy import Hierarchy
from tamcli.data.panel import Panel
from tamcli.effects.formula import compile_formula
from tamcli.effects.inputs import Survey
from tamcli.errors import SpecError
from tamcli.formula.grouping import Grouping
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.models.additive.cells import Cells, Tile
from tamcli.models.additive.design import Design
from tamcli.models.additive.model import Additive
from tamcli.models.additive.pooled import PILOT_ROWS
from tamcli.models.additive.reading import Reader
from tamcli.models.additive.sample import ROW_BUDGET
from tamcli.models.additive.scaling import Scaling
from tamcli.models.conjugate import conjugate_gradients
from tamcli.models.forecast import Status
from tamcli.runtime.threads import thread_map

BASIS_VALUES = 50_000_000
"""Entries of Z. Beyond them, the aggregates' errors are counted at the newest times only."""
MAX_ROOT_BYTES = 2**29


@dataclass(frozen=True)
class Branch:
    """The leaves that share a formula, and their own fit."""

    model: Additive
    leaves: Array
    learnt: Arrays


@dataclass(frozen=True)
class _Move:
    """Coefficients that move: a branch's or, under `pool: partial`, also its leaves' departures from them."""

    branch: Branch
    departures: bool
    root: Array
    """(cells, p, p)"""


@dataclass(frozen=True)
class _Block:
    """R rows of Z from each of C cells."""

    unknowns: Array
    """(C, p) places in z."""
    places: Array
    """(C, R) in the flattened (series, occasion) matrix; padding is at the one place past its end."""
    basis: Array
    """(C, p, R)"""


def refuse_if_too_wide(model: Additive, job: Job, panel: Panel, share: float) -> None:
    """`share` is the part of all the leaves that the Panel holds."""
    formula = compile_formula(model.formula, job.scope)
    width, groups = Design.learn(formula, Survey(job, panel)).width, Grouping.learn(formula.groups, job, panel).count
    cells = groups if model.pool == "full" else groups * round(panel.count / share)
    if (size := 8 * cells * width**2) > MAX_ROOT_BYTES:
        raise SpecError(
            f"A joint fit of {cells:,} leaves and groups with {width:,} columns each needs {size / 2**30:,.1f} GiB; "
            f"the limit is {MAX_ROOT_BYTES / 2**30:g} GiB. Use fewer columns or groups, pool: full, or reconcile alone."
        )


def refit_jointly(branches: Sequence[Branch], job: Job, panel: Panel) -> None:
    """Move the branches' coefficients in place, and drop the roots, which the model file has no use for."""
    moves = [
        _Move(branch, name != "root", branch.learnt.pop(name))
        for branch in branches
        for name in ("root", "own/root")
        if name in branch.learnt
    ]
    if not moves:
        return
    occasions = _occasions(moves, job, panel)
    starts = starts_of([move.root[..., 0].size for move in moves])
    residual, blocks = np.zeros((panel.count, len(occasions))), []
    for move, start in zip(moves, starts, strict=False):
        blocks += _blocks(move, start, job, panel, occasions, residual)
    tree = Hierarchy.of(panel.keys, job.scope.hierarchy)
    weight = _weights(tree, branches[0].model, job, panel, occasions, tree.sums(residual))

    def pull(errors: Array) -> Array:
        """ZᵀAᵀWA of the leaves' (S, occasions) errors."""
        force = np.zeros(errors.size + 1)
        force[:-1].reshape(errors.shape)[tree.leaves] = tree.summing.T @ (weight * tree.sums(errors))
        parts = thread_map(lambda block: block.basis @ force[block.places, None], blocks)
        total = np.zeros((starts[-1], 1))
        for block, part in zip(blocks, parts, strict=True):
            total[block.unknowns] += part
        return total

    def apply(z: Array) -> Array:
        change = np.zeros(residual.size + 1)
        parts = thread_map(lambda block: z[block.unknowns].mT @ block.basis, blocks)
        for block, part in zip(blocks, parts, strict=True):
            change[block.places] += part[:, 0]
        return z + pull(change[:-1].reshape(residual.shape))

    # Each step lowers the objective, so stopping early still improves on the leaves' own fits.
    z, _ = conjugate_gradients(apply, np.copy, pull(residual), tolerance=1e-9, steps=200)
    for move, own in zip(moves, np.split(z, starts[1:-1]), strict=True):
        learnt = move.branch.learnt
        moved = learnt["own/departures"] if move.departures else learnt["coefficients"][:, 0]
        moved += (move.root @ own.reshape(len(moved), -1, 1))[..., 0]


def _occasions(moves: Sequence[_Move], job: Job, panel: Panel) -> Rows:
    """The origins and times that all the leaves are judged on, about as many for each target as their own fits had."""
    branches = [move.branch for move in moves if not move.departures]
    model, end = branches[0].model, panel.last_target.max()
    first = max(panel.first.min(), end - job.grid.steps(model.window) + 1) if model.window else panel.first.min()
    clock = replace(
        panel,
        schema=panel.schema.model_copy(update={"weight": None}),
        keys=pl.DataFrame(),
        first=np.array([first]),
        lengths=np.array([end - first + 1]),
        columns={panel.schema.target_name: np.zeros(end - first + 1)},
    )
    leaves, pooled = sum(len(branch.leaves) for branch in branches), model.pool != "none"
    per_origin = pooled or any(one.per_origin for branch in branches for one in branch.model.variables(job.scope))
    per_target = job.origins_per_target(clock, (PILOT_ROWS if pooled else ROW_BUDGET) // leaves)
    rows = job.training_rows(clock, per_target if per_origin else None)
    values = sum(len(move.branch.leaves) * max(move.root.shape[1], 16) for move in moves)
    return rows[-max(1, BASIS_VALUES // values) :]


def _blocks(move: _Move, start: int, job: Job, panel: Panel, occasions: Rows, residual: Array) -> list[_Block]:
    """The columns of Z from `start` on. The branch's errors go into `residual`."""
    branch, root = move.branch, move.root
    model, learnt, formula = branch.model, branch.learnt, compile_formula(branch.model.formula, job.scope)
    target = _column_at(panel, panel.target, branch.leaves, occasions)
    leaf, occasion = np.nonzero(~np.isnan(target))
    rows = Rows(branch.leaves[leaf], occasions.origin[occasion], occasions.time[occasion])
    forecast = model.predict(learnt, job, panel, rows)
    usable, places = (forecast.status == Status.OK), rows.series * len(occasions) + occasion
    residual.put(places[usable], (target[leaf, occasion] - forecast.point)[usable])

    design, grouping, reader = (
        Design.restore(formula, learnt),
        Grouping.restore(formula.groups, learnt),
        Reader(panel, rows),
    )
    values, scale, group = reader.read(formula.inputs), np.ones(len(rows)), grouping.of(panel, rows)
    own = rows.series * grouping.count + group
    if model.pool != "none":
        scaled = Scaling.restore(formula, None, job, learnt).apply(reader, values)
        values, scale = scaled.values, scaled.target.scale
    cell = lookup(
        learnt["own/cells" if move.departures else "cells"], own if move.departures or model.pool == "none" else group
    )
    cells = Cells.arrange(cell, usable & (cell >= 0))
    ranged = lookup(learnt["cells"], group[cells.order][cells.starts]) if move.departures else cells.ids
    values = {variable: column[cells.order] for variable, column in values.items()}
    low, high, scale, places = learnt["low"][ranged], learnt["high"][ranged], scale[cells.order], places[cells.order]

    def block(tile: Tile) -> _Block:
        flat, ids = np.empty((design.width, tile.rows.size)), cells.ids[tile.cells]
        design.fill(tile.chunk(values, low, high, "cpu"), flat)
        basis = flat.reshape(-1, *tile.rows.shape).swapaxes(0, 1) * (scale[tile.rows] * tile.present)[:, None]
        unknowns = start + ids[:, None] * design.width + np.arange(design.width)
        return _Block(unknowns, np.where(tile.present, places[tile.rows], residual.size), root[ids].mT @ basis)

    return thread_map(block, cells.tiles(design.width))


def _weights(tree: Hierarchy, model: Additive, job: Job, panel: Panel, occasions: Rows, errors: Array) -> Array:
    """(S, occasions) W: 0 for leaves, whose errors the roots stand for, and where an aggregate is missing."""
    series = np.arange(panel.count)
    # An error is exactly 0 where no leaf below had a forecast.
    weight = 1.0 * (~np.isnan(_column_at(panel, panel.target, series, occasions)) & (errors != 0))
    weight[tree.leaves] = 0
    if panel.schema.weight:
        weight *= np.nan_to_num(_column_at(panel, panel.columns[panel.schema.weight], series, occasions))
    if model.halflife:
        weight *= 0.5 ** ((panel.last_target.max() - occasions.time) / job.grid.steps(model.halflife))
    squares = (weight * errors**2).sum(1, keepdims=True)
    return weight * weight.sum(1, keepdims=True) / np.where(squares > 0, squares, np.inf)


def _column_at(panel: Panel, column: Array, series: Array, occasions: Rows) -> Array:
    inside = (occasions.time >= panel.first[series, None]) & (occasions.time <= panel.last[series, None])
    return pick(column, panel.position(series[:, None], occasions.time).ravel(), inside.ravel()).reshape(inside.shape)
