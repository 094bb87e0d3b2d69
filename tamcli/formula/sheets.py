"""Rows laid out as (series, occasion) matrices, where an occasion is one origin's forecast of one time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array, distinct, lookup, stable_order
from tamcli.formula.rows import Rows

SHEET_CELLS = 250_000
MIN_OCCASIONS = 16
"""Sparse products are slow on fewer columns."""


@dataclass(frozen=True)
class Sheet:
    rows: Array
    """(m,) the positions of its rows among all."""
    cells: Array
    """(m,) their places in the flattened matrix."""
    shape: tuple[int, int]

    def spread(self, values: Array) -> Array:
        """(S, occasions) from (n,), with 0 where there is no row."""
        matrix = np.zeros(self.shape, values.dtype)
        matrix.ravel()[self.cells] = values[self.rows]
        return matrix

    def gather(self, matrix: Array) -> Array:
        return matrix.take(self.cells)


def occasions(rows: Rows) -> Array:
    """(n,) numbers that ascend with the origin and then the time."""
    if not len(rows):
        return np.zeros(0, np.int64)
    step = rows.step - rows.step.min()
    code = (rows.origin - rows.origin.min()) * (step.max() + 1) + step
    return lookup(distinct(code), code)


def sheets(rows: Rows, series: int) -> Iterator[Sheet]:
    """All the rows, a few occasions at a time."""
    occasion, width = occasions(rows), max(MIN_OCCASIONS, SHEET_CELLS // series)
    count = int(occasion.max(initial=-1)) + 1
    order = stable_order(occasion // width)
    edges = np.searchsorted(occasion[order] // width, np.arange(count // width + 2))
    for number, begin in enumerate(range(0, count, width)):
        some, columns = order[edges[number] : edges[number + 1]], min(width, count - begin)
        yield Sheet(some, rows.series[some] * columns + occasion[some] - begin, (series, columns))
