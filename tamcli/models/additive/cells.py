"""Rows arranged by cell, a cell being one series and group, and cut into chunks that fit the processor's cache."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tamcli.data.arrays import Array, ranges, run_starts, stable_order
from tamcli.effects.inputs import Chunk
from tamcli.formula.variables import Variable
from tamcli.runtime.device import on_device

CHUNK_VALUES = 2_000_000
"""Entries of Φ built at a time: enough that threads seldom wait for the interpreter, few enough to stay in cache."""
MIN_CHUNK_ROWS = 2048


@dataclass(frozen=True)
class Tile:
    """Up to R rows from each of C cells. A long cell is spread over several tiles."""

    cells: Array
    """(C,) distinct."""
    starts: Array
    lengths: Array

    @cached_property
    def present(self) -> Array:
        """(C, R) False in the padding of the shorter cells."""
        return np.arange(self.lengths.max()) < self.lengths[:, None]

    @cached_property
    def is_padded(self) -> bool:
        return bool(self.lengths.min() < self.lengths.max())

    @cached_property
    def rows(self) -> Array:
        """(C, R) positions among the arranged rows; padding repeats a cell's last row."""
        return self.starts[:, None] + np.minimum(np.arange(self.lengths.max()), self.lengths[:, None] - 1)

    def take(self, values: Array) -> Array:
        """(C, R), without a copy where the rows lie together."""
        if not self.is_padded and (np.diff(self.starts) == self.lengths[0]).all():
            return values[self.starts[0] : self.starts[-1] + self.lengths[0]].reshape(len(self.cells), -1)
        return values[self.rows]

    def chunk(self, values: dict[Variable, Array], low: Array, high: Array, device: str = "cpu") -> Chunk:
        """`low` and `high` are (cells, variables), in the order of `values`."""
        low, high = on_device(low[self.cells], device), on_device(high[self.cells], device)
        spans = {variable: (low[:, i, None], high[:, i, None]) for i, variable in enumerate(values)}
        return Chunk({variable: on_device(self.take(column), device) for variable, column in values.items()}, spans)


@dataclass(frozen=True)
class Cells:
    order: Array | slice
    """Selects the usable rows, cell by cell, keeping their order within each."""
    ids: Array
    starts: Array
    counts: Array

    @classmethod
    def arrange(cls, cell: Array, usable: Array) -> Self:
        order: Array | slice = slice(None) if usable.all() else np.flatnonzero(usable)
        cell = cell[order]
        if (cell[1:] < cell[:-1]).any():
            by_cell = stable_order(cell - cell.min())
            order, cell = by_cell if isinstance(order, slice) else order[by_cell], cell[by_cell]
        starts = run_starts(cell)
        return cls(order, cell[starts], starts, np.diff(starts, append=len(cell)))

    def reduce(self, operation: np.ufunc, values: Array) -> Array:
        return operation.reduceat(values, self.starts) if len(self.starts) else np.empty(0)

    def tiles(self, width: int) -> list[Tile]:
        """Cells of like length go together, so that little is padding."""
        budget = max(MIN_CHUNK_ROWS, CHUNK_VALUES // width)
        pieces = -(-self.counts // budget)
        cell = np.repeat(np.arange(len(pieces)), pieces)
        number = ranges(0 * pieces, pieces)
        begin, end = (self.counts[cell] * edge // pieces[cell] for edge in (number, number + 1))
        alone = pieces[cell] > 1
        order = np.lexsort((begin - end, ~alone))
        cell, starts, lengths, alone = (
            cell[order],
            (self.starts[cell] + begin)[order],
            (end - begin)[order],
            alone[order],
        )
        tiles, first = [], 0
        while first < len(cell):
            # Each cell also costs a Gram matrix, as much memory as `width` rows.
            room = 1 if alone[first] else max(1, budget // max(lengths[first], width // 4))
            stop = first + int((lengths[first : first + room] >= 0.7 * lengths[first]).sum())
            tiles.append(Tile(cell[first:stop], starts[first:stop], lengths[first:stop]))
            first = stop
        return tiles
