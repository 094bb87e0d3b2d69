"""The normal equations of each cell, summed chunk by chunk so that Φ is never held whole."""

from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array, batches
from tamcli.formula.variables import Variable
from tamcli.models.additive.cells import Cells, Tile
from tamcli.models.additive.design import Design
from tamcli.models.additive.sparse import Sparse
from tamcli.runtime.threads import jobs, thread_map

WAVE_VALUES = 8_000_000
"""Entries of the partial Gram matrices that wait to be added up."""


@dataclass(frozen=True)
class Sample:
    """Training rows, arranged by cell."""

    cells: Cells
    values: dict[Variable, Array]
    target: Array
    weight: Array | None
    low: Array
    """(cells, variables)"""
    high: Array


@dataclass(frozen=True)
class Normal:
    gram: Array
    """(cells, p + 1, p + 1): [Φ Y]ᵀΛ²[Φ Y]."""
    run_gram: Array | None
    """The same for sums over runs of consecutive rows, from which the residuals' autocorrelation is judged."""
    counts: Array
    """(cells,) T."""


def normal_equations(design: Design, sample: Sample, run: int | None) -> Normal:
    """`run` is the number of rows to a run, or None to go without `run_gram`."""
    size, sparse = design.width + 1, Sparse.split(design, sample.cells)

    def grams(tile: Tile) -> list[Array]:
        chunk = tile.chunk(sample.values, sample.low, sample.high)
        count, rows = len(tile.cells), int(tile.lengths.max())
        flat = np.empty((sparse.dense.width + 1, count * rows))
        sparse.dense.fill(chunk, flat)
        columns = flat.reshape(-1, count, rows)
        columns[-1] = tile.take(sample.target)
        if sample.weight is not None:
            columns *= np.sqrt(tile.take(sample.weight))
        if tile.is_padded:
            columns[:, ~tile.present] = 0
        stacks = [columns.transpose(1, 0, 2)]
        if run:
            whole = rows // run * run
            sums = columns[..., :whole].reshape(len(flat), count, whole // run, run) @ np.ones(run)
            stacks.append(np.concatenate([sums, columns[..., whole:].sum(-1, keepdims=True)], -1).transpose(1, 0, 2))
        return sparse.grams(chunk, stacks, run)

    totals = np.zeros((2 if run else 1, len(sample.cells.ids), size, size))
    tiles = sample.cells.tiles(sparse.row_values)
    # Adding in a fixed order keeps the result the same to the bit, however the threads are timed.
    costs = np.minimum([len(tile.cells) * size**2 for tile in tiles], WAVE_VALUES // jobs())
    for wave in batches(costs, WAVE_VALUES):
        for tile, parts in zip(tiles[wave], thread_map(grams, tiles[wave]), strict=True):
            for total, part in zip(totals, parts, strict=True):
                total[tile.cells] += part
    return Normal(totals[0], totals[1] if run else None, sample.cells.counts)
