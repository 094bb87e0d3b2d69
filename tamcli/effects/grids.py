"""Trees as grids. An oblivious tree asks the same questions on every branch, so its leaves are a grid's boxes.

A grid is a list of each input's sorted thresholds. Its boxes are numbered with the last input running fastest.
"""

import math

import numpy as np

from tamcli.data.arrays import Array, Arrays, starts_of
from tamcli.effects.namespace import like, namespace

MAX_BOXES = 256
"""A grove is as many consecutive trees as make, all laid over each other, no more boxes than this; or else one tree."""

Grid = list[Array]


def index(trees: list[Grid]) -> Arrays:
    """Tables that find a point's leaf in every tree from one search on each input.

    - `cuts{axis}`: every threshold on that input.
    - `steps{axis}`: (groves, cuts + 1) what a point with that many cuts at or below it adds to its box's number.
    - `leaves{grove}`: (trees, boxes) each box's leaf, numbered through all the trees.
    """
    firsts = starts_of([box_count(tree) for tree in trees])
    members = _groves(trees)
    groves = [_overlaid(trees[some]) for some in members]
    tables = {"groves": firsts[[*(some.start for some in members), len(trees)]]}
    for axis, cuts in enumerate(_overlaid(trees)):
        tables[f"cuts{axis}"] = cuts
        tables[f"steps{axis}"] = np.array([_step(grove, axis, _floors(cuts)) for grove in groves], np.int16)
    for number, (some, grove) in enumerate(zip(members, groves, strict=True)):
        corners = _corners(grove)
        leaves = [sum(_step(tree, axis, floors) for axis, floors in corners.items()) for tree in trees[some]]
        tables[f"leaves{number}"] = (np.array(leaves) + firsts[some, None]).astype(np.int16)
    return tables


def boxes(tables: Arrays, z: list[Array]) -> Array:
    """(groves, n) the box that each point lies in."""
    xp = namespace(z[0])
    steps = (
        xp.take(like(tables[f"steps{i}"], x), xp.searchsorted(like(tables[f"cuts{i}"], x), x, side="right"), axis=1)
        for i, x in enumerate(z)
    )
    return xp.astype(sum(steps), xp.int64)


def box_count(grid: Grid) -> int:
    return math.prod(len(cuts) + 1 for cuts in grid)


def _groves(trees: list[Grid]) -> list[slice]:
    groves: list[slice] = []
    sizes = np.zeros(len(trees[0]))
    for i, tree in enumerate(trees):
        own = np.array([len(cuts) for cuts in tree], float)
        if not groves or (sizes + own + 1).prod() > MAX_BOXES:
            groves.append(slice(i, i))
            sizes[:] = 0
        groves[-1] = slice(groves[-1].start, i + 1)
        sizes += own
    return groves


def _overlaid(grids: list[Grid]) -> Grid:
    return [np.unique(np.concatenate(cuts)) for cuts in zip(*grids, strict=True)]


def _floors(cuts: Array) -> Array:
    """Where each interval begins."""
    return np.append(-np.inf, cuts)


def _step(grid: Grid, axis: int, values: Array) -> Array:
    return np.searchsorted(grid[axis], values, side="right") * box_count(grid[axis + 1 :])


def _corners(grid: Grid) -> dict[int, Array]:
    """(boxes,) each box's lowest value of the first input and of every other that is cut."""
    numbers = np.arange(box_count(grid))
    return {
        axis: _floors(cuts)[numbers // box_count(grid[axis + 1 :]) % (len(cuts) + 1)]
        for axis, cuts in enumerate(grid)
        if len(cuts) or not axis
    }
