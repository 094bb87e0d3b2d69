"""What a hierarchy asks of a run: aggregates within their own bounds, and exactly the sums of their leaves."""

from dataclasses import replace

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.hierarchy import Hierarchy, are_leaves
from tamcli.data.panel import Panel, series_name
from tamcli.engine.shard import Shard
from tamcli.formula.sheets import sheets
from tamcli.models.forecast import Forecast
from tamcli.stack.walk import Walk


def absent_leaves(model: Shard, panel: Panel) -> list[str]:
    """The model's leaves that the data lacks altogether, so that every sum above them is lower."""
    if not model.spec.hierarchy:
        return []
    absent = np.setdiff1d(np.flatnonzero(are_leaves(model.keys)), panel.ids)
    return [series_name(model.keys, leaf) for leaf in absent]


def bounds_of_sums(walk: Walk, low: Array, high: Array) -> tuple[Array, Array]:
    """(n,) each. `schema.bounds` are the leaves'; a sum of any number of them keeps only a bound that excludes 0."""
    is_leaf = walk.hierarchy.is_leaf[walk.rows.series]
    return np.where(is_leaf | (low >= 0), low, -np.inf), np.where(is_leaf | (high <= 0), high, np.inf)


def added_up(walk: Walk, forecast: Forecast, low: Array) -> Forecast:
    """From leaves that are within bounds. Quantiles don't add up, so they only move with their point."""
    tree, point = walk.hierarchy, np.empty(len(walk.rows))
    for sheet in sheets(walk.rows, walk.panel.count):
        sums = tree.sums(sheet.spread(forecast.point))
        if (short := (sums < 0) & sheet.spread(low >= 0)).any():
            sums = _lifted(tree, sums, short)
        point[sheet.rows] = sheet.gather(sums)
    quantiles = None if forecast.quantiles is None else forecast.quantiles + (point - forecast.point)[:, None]
    return replace(forecast, point=point, quantiles=quantiles)


def _lifted(tree: Hierarchy, sums: Array, short: Array) -> Array:
    """Negative leaves shrunk towards 0 until no aggregate that is `short` of 0 still is. That lowers no other sum."""
    losses = tree.sums(np.minimum(sums, 0))
    # A little more than is needed, so that rounding cannot leave a sum below 0.
    kept = np.where(short, (1 - sums / np.where(short, losses, 1)) * (1 - 1e-9), 1)
    share = np.vstack([kept, np.ones(kept.shape[1])])[tree.nodes].min(0)
    leaves = sums[tree.leaves]
    return tree.summing @ np.where(leaves < 0, leaves * np.maximum(share, 0), leaves)
