"""A hierarchy's aggregates as series of the Panel. What one holds at a time owes nothing to any later time."""

from dataclasses import replace

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, Arrays, pick, starts_of
from tamcli.data.duration import DAY
from tamcli.data.grid import Grid
from tamcli.data.hierarchy import Chains, Hierarchy, are_leaves, keys_by_level
from tamcli.data.keys import number_series
from tamcli.data.panel import Panel
from tamcli.errors import DataError, Problem

MIXED = "(mixed)"
"""An aggregate's level of a category on which its leaves differ."""
BLOCK_CELLS = 2_000_000
MAX_VALUES = 500_000_000


def least_patience(grid: Grid) -> int:
    """The steps after its newest value for which a series counts as late, and not as ended: a fortnight, or four."""
    return max(4, 0 if grid.is_integer else int(14 * DAY / grid.frequency.microseconds))


def with_aggregates(leaves: Panel, chains: Chains) -> Panel:
    """A leaf is part of its sums from its first value until it has ended. While it is missing, so are they."""
    if not chains:
        return leaves
    levels = pl.concat(keys_by_level(leaves.keys, chains))
    keys, nodes = number_series(levels, np.arange(levels.height))
    nodes = nodes.reshape(-1, leaves.count)
    tree = Hierarchy(nodes[-1], np.isin(np.arange(keys.height), nodes[-1]), nodes)
    first, last = np.full(keys.height, leaves.first.max()), np.full(keys.height, leaves.last.min())
    np.minimum.at(first, nodes.ravel(), np.tile(leaves.first, len(nodes)))
    np.maximum.at(last, nodes.ravel(), np.tile(leaves.last, len(nodes)))
    lengths = last - first + 1
    if (size := int(lengths.sum()) * len(leaves.columns)) > MAX_VALUES:
        message = (
            f"The hierarchy's {keys.height:,} series hold {size:,} values; the limit is {MAX_VALUES:,}. "
            "Cross fewer keys, or give less history."
        )
        raise DataError(Problem("too-large", message))
    leaves = leaves.with_levels({name: list(dict.fromkeys([*own, MIXED])) for name, own in leaves.levels.items()})
    columns = {name: _column(leaves, name, tree, first, lengths) for name in leaves.columns}
    whole = replace(leaves, keys=keys, ids=np.arange(keys.height), first=first, lengths=lengths, columns=columns)
    return replace(whole, statics=_statics(leaves, tree))


def with_current_statics(panel: Panel, chains: Chains) -> Panel:
    """With the aggregates' static inputs taken from the leaves that the Panel still has."""
    if not chains or not panel.statics:
        return panel
    tree = Hierarchy.of(panel.keys, chains)
    leaves = replace(panel, statics={name: values[tree.leaves] for name, values in panel.statics.items()})
    return replace(panel, statics=_statics(leaves, tree))


def with_fitted_statics(panel: Panel, fitted: Arrays) -> Panel:
    """Aggregates keep their static inputs as `fit` found them, by position: a leaf that comes later would leak."""
    statics = {}
    for i, (name, values) in enumerate(panel.statics.items()):
        kept = ~are_leaves(panel.keys) & (panel.ids < len(fitted[str(i)]))
        statics[name] = np.where(kept, fitted[str(i)].take(panel.ids, mode="clip"), values)
    return replace(panel, statics=statics)


def _statics(leaves: Panel, tree: Hierarchy) -> Arrays:
    return {name: _combined(leaves, name, tree, values, ~np.isnan(values)) for name, values in leaves.statics.items()}


def _column(leaves: Panel, name: str, tree: Hierarchy, first: Array, lengths: Array) -> Array:
    patience, starts = least_patience(leaves.grid), starts_of(lengths)
    column, stop = np.empty(starts[-1]), int(leaves.last.max()) + 1
    width = max(2 * patience, BLOCK_CELLS // len(first))
    for begin in range(int(first.min()), stop, width):
        time = np.arange(begin - patience, min(begin + width, stop))
        inside = (time >= leaves.first[:, None]) & (time <= leaves.last[:, None])
        position = leaves.position(np.arange(leaves.count)[:, None], time)
        values = pick(leaves.columns[name], position.ravel(), inside.ravel()).reshape(inside.shape)
        seen = np.cumsum(~np.isnan(values), axis=1, dtype=np.int32)
        block = _combined(leaves, name, tree, values[:, patience:], seen[:, patience:] > seen[:, :-patience])
        age = time[patience:] - first[:, None]
        held = (age >= 0) & (age < lengths[:, None])
        column[(starts[:-1, None] + age)[held]] = block[held]
    return column


def _combined(leaves: Panel, name: str, tree: Hierarchy, values: Array, member: Array) -> Array:
    """(S, ...) from the leaves' (L, ...) values, where they are members: NaN if one is, or if there are none."""
    schema, values = leaves.schema, np.where(member, values, 0)
    owner = name if name in schema.inputs else next((n for n, one in schema.inputs.items() if one.issued == name), name)
    count = tree.summing @ member.astype(np.float64)
    total = np.where(count > 0, tree.summing @ values, np.nan)
    if owner in leaves.levels:
        differ = (tree.summing @ values**2) * count > total**2
        return np.where(differ, leaves.levels[owner].index(MIXED), total / count)
    is_sum = name == schema.target_name or (owner in schema.inputs and schema.inputs[owner].aggregate == "sum")
    return total if is_sum else total / count
