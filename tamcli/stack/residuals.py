"""The history of a base's errors. It lives in the layer's state, so that no run needs an older one's forecasts."""

from dataclasses import replace

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.data.panel import NEVER, Panel
from tamcli.formula.job import Job
from tamcli.stack.base import Reading
from tamcli.stack.feedback import settle
from tamcli.stack.walk import Walk

RESIDUAL = "residual"


def carry(job: Job) -> int:
    """A missing residual takes the newest earlier one for this many steps. After that it is stale, and counts as 0."""
    return max(job.reach, job.interval)


def start_residuals(count: int, memory: int) -> Arrays:
    """The residuals of the `memory` steps up to each series' `end`, and which of them are known."""
    return {"values": np.zeros((count, memory)), "known": np.zeros((count, memory), bool), "end": np.full(count, NEVER)}


def residual_panel(state: Arrays, walk: Walk, base: Reading) -> Panel:
    """Each truth less its newest forecast, for the walk's origins to look back on. It moves `state` along."""
    ids, memory = walk.panel.ids, state["values"].shape[1]
    end = walk.origins[-1]
    begin = np.where(walk.origins > NEVER, walk.origins, end).min(0) - memory + 1
    panel = replace(walk.panel, first=begin, lengths=end - begin + 1)
    values, known = np.zeros(panel.starts[-1]), np.zeros(panel.starts[-1], bool)

    def record(series: Array, time: Array, residual: Array) -> None:
        inside = (time >= begin[series]) & (time <= end[series])
        position = panel.position(series[inside], time[inside])
        values[position], known[position] = residual[inside], True

    series, slot = np.nonzero(state["known"][ids])
    record(series, state["end"][ids[series]] - memory + 1 + slot, state["values"][ids[series], slot])
    arrived = settle(walk, state, {"stream": np.where(base.asleep, -1, walk.ids), "point": base.forecast.point})
    record(walk.places[arrived["series"]], arrived["time"], arrived["truth"] - arrived["point"])

    moved = np.flatnonzero(end > NEVER)
    newest = panel.starts[1:][moved, None] + np.arange(-memory, 0)
    state["values"][ids[moved]], state["known"][ids[moved]] = values[newest], known[newest]
    state["end"][ids[moved]] = end[moved]
    # `memory` is `carry` longer than any variable looks back, so nothing that is read comes from the series before.
    position = np.arange(len(values))
    source = np.maximum.accumulate(np.where(known, position, 0))
    return replace(panel, columns={RESIDUAL: np.where(position - source <= carry(walk.job), values[source], 0)})
