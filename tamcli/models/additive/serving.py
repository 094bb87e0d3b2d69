"""Forecasting a large Panel a block of series at a time, from no more of their history than is read."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from tamcli.data.arrays import Array, batches, ranges, run_starts, stable_order, starts_of
from tamcli.data.panel import Panel
from tamcli.formula.rows import Rows
from tamcli.formula.variables import Source
from tamcli.models.forecast import Forecast
from tamcli.runtime.threads import thread_map

BLOCK_VALUES = 200_000
"""Positions of history and rows, together: few enough for a block's temporaries to stay in cache."""


def in_blocks(
    forecast: Callable[[Panel, Rows], Forecast], panel: Panel, rows: Rows, sources: Collection[Source], lookback: int
) -> Forecast:
    """What `forecast(panel, rows)` gives, if it reads only `lookback` known values of these sources."""
    if len(panel.target) + len(rows) <= BLOCK_VALUES or not len(rows):
        return forecast(panel, rows)
    order = stable_order(rows.series)
    starts = run_starts(rows.series[order])
    series, counts = rows.series[order[starts]], np.diff(starts, append=len(rows))
    oldest, newest = np.minimum.reduceat(rows.origin[order], starts), np.maximum.reduceat(rows.time[order], starts)
    first = np.maximum(oldest - lookback, panel.first[series])
    newest = np.maximum(newest, first - 1)
    edges = starts_of(counts)

    def of_block(block: slice) -> Forecast:
        own = _between(panel, series[block], first[block], newest[block])
        # What is missing is read from further back, so those series keep all their past.
        missing = np.logical_or.reduce([np.isnan(source.values(own)) for source in sources])
        gaps = own.reduce(np.logical_or, missing & (own.times <= np.repeat(oldest[block], own.lengths)), False)
        if (gaps & (own.first > panel.first[series[block]])).any():
            begin = np.where(gaps, panel.first[series[block]], own.first)
            own = _between(panel, series[block], begin, newest[block])
        some = rows[order[edges[block.start] : edges[block.stop]]]
        return forecast(own, replace(some, series=np.repeat(np.arange(own.count), counts[block])))

    found = thread_map(of_block, batches(newest - first + 1 + counts, BLOCK_VALUES))
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    fields = [name for name, values in vars(found[0]).items() if values is not None]
    return Forecast(**{name: np.concatenate([getattr(one, name) for one in found])[place] for name in fields})


def _between(panel: Panel, series: Array, first: Array, last: Array) -> Panel:
    positions = ranges(panel.position(series, first), last - first + 1)
    columns = {name: values[positions] for name, values in panel.columns.items()}
    statics = {name: values[series] for name, values in panel.statics.items()}
    keys = panel.keys[series] if panel.keys.width else panel.keys
    return replace(
        panel, keys=keys, ids=panel.ids[series], first=first, lengths=last - first + 1, columns=columns, statics=statics
    )
