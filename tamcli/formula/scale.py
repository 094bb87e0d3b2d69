"""Each series' level and scale as of an origin, so that series of any size can share a model."""

from dataclasses import replace

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.duration import Duration
from tamcli.data.panel import Panel
from tamcli.formula.blocks import read_in_blocks
from tamcli.formula.history import Window
from tamcli.formula.rows import Rows
from tamcli.formula.variables import Source
from tamcli.formula.windows import newest_known


def recent_change(source: Source, panel: Panel, rows: Rows, window: int, lag: int = 1) -> Array:
    """The mean absolute change over `lag` steps in the window that ends at the origin; NaN before there is one."""

    def read(panel: Panel, rows: Rows) -> Array:
        values = source.values(panel)
        earlier = newest_known(values, np.arange(len(values)) - lag, np.repeat(panel.starts[:-1], panel.lengths))
        changes = replace(panel, columns={source.name: np.abs(values - earlier)})
        return Window(Source(source.name, delay=source.delay), "mean", Duration(window)).read(changes, rows)

    return read_in_blocks(read, panel, rows)


def recent_level(source: Source, panel: Panel, rows: Rows, window: int) -> Array:
    """The mean in the window that ends at the origin, even for a known-future input."""
    return Window(replace(source, ahead=False, issued=None), "mean", Duration(window)).read(panel, rows)
