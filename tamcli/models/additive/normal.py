"""The normal equations of each cell, summed chunk by chunk so that Φ is never held whole."""

from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array, batches
from tamcli.effects.namespace import empty, like, namespace
from tamcli.models.additive.cells import Tile
from tamcli.models.additive.design import Design
from tamcli.models.additive.sample import Sample
from tamcli.models.additive.sparse import Sparse
from tamcli.runtime.device import on_device
from tamcli.runtime.threads import jobs, thread_map

WAVE_VALUES = 8_000_000
"""Entries of the partial Gram matrices that wait to be added up."""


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
    size, model = design.width + 1, on_device(np.zeros(0), sample.device)
    xp = namespace(model)
    # An accelerator multiplies indicators faster than it counts them.
    sparse = Sparse.split(design, sample.cells) if xp is np else Sparse(design, design, [], [])

    def grams(tile: Tile) -> list[Array]:
        chunk = tile.chunk(sample.values, sample.low, sample.high, sample.device)
        count, rows = len(tile.cells), int(tile.lengths.max())
        flat = empty((sparse.dense.width + 1, count * rows), model)
        sparse.dense.fill(chunk, flat)
        columns = flat.reshape(-1, count, rows)
        columns[-1] = like(tile.take(sample.target), model)
        if sample.weight is not None:
            columns *= like(np.sqrt(tile.take(sample.weight)), model)
        if tile.is_padded:
            columns[:, like(~tile.present, model)] = 0
        stacks = [columns.swapaxes(0, 1)]
        if run:
            whole = rows // run * run
            sums = columns[..., :whole].reshape(len(flat), count, whole // run, run) @ like(np.ones(run), model)
            stacks.append(xp.concat([sums, columns[..., whole:].sum(-1)[..., None]], axis=-1).swapaxes(0, 1))
        return sparse.grams(chunk, stacks, run)

    totals = xp.zeros((2 if run else 1, len(sample.cells.ids), size, size), dtype=model.dtype, device=model.device)
    tiles = sample.cells.tiles(sparse.row_values)
    # Adding in a fixed order keeps the result the same to the bit, however the threads are timed.
    costs = np.minimum([len(tile.cells) * size**2 for tile in tiles], WAVE_VALUES // jobs())
    for wave in batches(costs, WAVE_VALUES):
        for tile, parts in zip(tiles[wave], thread_map(grams, tiles[wave]), strict=True):
            for i, part in enumerate(parts):
                totals[i, like(tile.cells, model)] += part
    return Normal(totals[0], totals[1] if run else None, sample.counts)
