"""Φθ, and each effect's share of it, for rows arranged by cell."""

from collections.abc import Sequence

import numpy as np

from tamcli.data.arrays import Array
from tamcli.effects.namespace import empty, to_numpy
from tamcli.formula.variables import Variable
from tamcli.models.additive.cells import Cells, Tile
from tamcli.models.additive.design import Design
from tamcli.runtime.device import on_device
from tamcli.runtime.threads import thread_map


def terms(
    design: Design,
    cells: Cells,
    values: dict[Variable, Array],
    ranges: Sequence[Array],
    coefficients: Array,
    device: str,
    with_parts: bool = False,
) -> Array:
    """(k, n) Φθ for (cells, k, p) coefficients and, if asked, below it each effect's share of the first."""
    sets = coefficients.shape[1]
    result = np.empty((sets + with_parts * len(design.columns), cells.counts.sum()))

    def evaluate(tile: Tile) -> None:
        theta = on_device(coefficients[tile.cells], device)
        flat = empty((design.width, tile.rows.size), theta)
        design.fill(tile.chunk(values, ranges[0], ranges[1], device), flat)
        basis = flat.reshape(-1, *tile.rows.shape).swapaxes(0, 1)
        result[:sets, tile.rows] = to_numpy(theta @ basis).swapaxes(0, 1)
        for part, columns in zip(result[sets:], design.columns, strict=False):
            part[tile.rows] = to_numpy(theta[:, :1, columns] @ basis[:, columns])[:, 0]

    thread_map(evaluate, cells.tiles(design.width))
    return result
