"""Reading a large Panel a block of series at a time, since a variable's temporaries are as long as the Panel."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tamcli.data.arrays import Array, batches, stable_order
from tamcli.data.panel import Panel
from tamcli.formula.rows import Rows
from tamcli.runtime.threads import thread_map

BLOCK_POSITIONS = 500_000


def read_in_blocks(read: Callable[[Panel, Rows], Array], panel: Panel, rows: Rows) -> Array:
    """What `read(panel, rows)` gives. Series without a row are never touched."""
    if len(panel.target) <= BLOCK_POSITIONS:
        return read(panel, rows)
    counts = np.bincount(rows.series, minlength=panel.count)
    wanted, place = np.flatnonzero(counts), np.cumsum(counts > 0) - 1
    order, stops = stable_order(rows.series), np.cumsum(counts)
    values = np.empty(len(rows))

    def read_block(block: slice) -> None:
        series = wanted[block]
        some = order[stops[series[0]] - counts[series[0]] : stops[series[-1]]]
        own = rows[some]
        values[some] = read(panel.select(series), replace(own, series=place[own.series] - block.start))

    thread_map(read_block, batches(panel.lengths[wanted], BLOCK_POSITIONS))
    return values
