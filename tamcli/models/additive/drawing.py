"""Which series a shared model learns from, where there are more rows than its coefficients could use."""

from collections.abc import Callable

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, run_starts
from tamcli.data.keys import key_hashes
from tamcli.data.panel import Panel
from tamcli.effects.categorical import Categorical
from tamcli.formula.variables import Variable
from tamcli.models.additive.sample import Sampler
from tamcli.models.additive.scaling import margins
from tamcli.models.crowd import Crowd

ROWS_PER_COEFFICIENT = 50_000
"""Estimation then adds 0.002% to the squared error."""
LEAST_SERIES = 1_000
"""Series differ, so a few long ones cannot speak for the rest."""
SERIES_PER_LEVEL = 30
UNFITTED = np.uint64(2**64 - 1)


def enough_series(
    sampler: Sampler, crowd: Crowd, fitted: Callable[[Panel], Array], width: int
) -> Callable[[Panel], Panel]:
    """What to keep of a block: all the series, or some among which every level of a category or group is well seen.

    They are ranked by a hash of their keys, so the draw does not depend on the blocks.
    """
    categories = [effect.inputs[0] for effect in margins(sampler.formula.effects) if isinstance(effect, Categorical)]
    discrete = list(dict.fromkeys([*sampler.formula.groups, *categories]))

    def candidates(block: Panel) -> tuple[Array, Array]:
        own = fitted(block)
        return key_hashes(block.keys)[own], sampler.sizes(block)[own]

    def holders(block: Panel) -> list[pl.DataFrame]:
        rank = np.where(fitted(block), key_hashes(block.keys), UNFITTED)
        return [_holders(variable, block, rank) for variable in discrete]

    ranks, rows = map(np.concatenate, zip(*crowd.on_blocks(candidates), strict=True))
    order, wanted = np.argsort(ranks), ROWS_PER_COEFFICIENT * width * sampler.grouping.count
    count = max(LEAST_SERIES, int(np.searchsorted(np.cumsum(rows[order]), wanted)) + 1)
    if 2 * count > len(order):
        return lambda block: block
    levels = zip(*crowd.on_blocks(holders), strict=True) if discrete else ()
    drawn = np.concatenate([ranks[order[:count]], *(_first_few(pl.concat(own))["rank"].to_numpy() for own in levels)])
    return lambda block: block.select(np.flatnonzero(np.isin(key_hashes(block.keys), drawn)))


def _holders(variable: Variable, panel: Panel, rank: Array) -> pl.DataFrame:
    """The `rank` of the first few series that hold each `level` of the variable's column."""
    if variable.column in panel.statics:
        level = panel.statics[variable.column]
    elif variable.sources:
        values, series = variable.sources[0].values(panel), panel.series
        changes = run_starts(series, values)
        level, rank = values[changes], rank[series[changes]]
    else:
        level, rank = np.empty(0), rank[:0]
    return _first_few(pl.DataFrame({"level": level, "rank": rank}).unique())


def _first_few(pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.group_by("level").agg(pl.col("rank").bottom_k(SERIES_PER_LEVEL)).explode("rank")
