"""Which series a shared model learns from, where there are more rows than its coefficients could use."""

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, run_starts
from tamcli.data.panel import Panel
from tamcli.effects.categorical import Categorical
from tamcli.formula.variables import Variable
from tamcli.models.additive.sample import Sampler
from tamcli.models.additive.scaling import margins

ROWS_PER_COEFFICIENT = 50_000
"""Estimation then adds 0.002% to the squared error."""
LEAST_SERIES = 1_000
"""Series differ, so a few long ones cannot speak for the rest."""
SERIES_PER_LEVEL = 30


def enough_series(sampler: Sampler, panel: Panel, fitted: Array, width: int) -> slice | Array:
    """All the series, or some drawn by a fixed seed, among which every level of a category or group is well seen."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(fitted))
    wanted = ROWS_PER_COEFFICIENT * width * sampler.grouping.count
    count = max(LEAST_SERIES, int(np.searchsorted(np.cumsum(sampler.sizes(panel)[order]), wanted)) + 1)
    if 2 * count > len(order):
        return slice(0, panel.count)
    rank = np.full(panel.count, len(order))
    rank[order] = np.arange(len(order))
    categories = [effect.inputs[0] for effect in margins(sampler.formula.effects) if isinstance(effect, Categorical)]
    discrete = {*sampler.formula.groups, *categories}
    ranks = np.concatenate([np.arange(count), *(_holders(variable, panel, rank) for variable in discrete)])
    return np.unique(order[ranks[ranks < len(order)]])


def _holders(variable: Variable, panel: Panel, rank: Array) -> Array:
    """The ranks of the first few series that hold each level of the variable's column."""
    if variable.column in panel.statics:
        level = panel.statics[variable.column]
    elif variable.sources:
        values, series = variable.sources[0].values(panel), panel.series
        changes = run_starts(series, values)
        level, rank = values[changes], rank[series[changes]]
    else:
        return rank[:0]
    pairs = pl.DataFrame({"level": level, "rank": rank}).unique()
    return pairs.group_by("level").agg(pl.col("rank").bottom_k(SERIES_PER_LEVEL)).explode("rank")["rank"].to_numpy()
