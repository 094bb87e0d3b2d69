"""Which series are sums of which. An aggregate has null in the keys that it sums over; the other series are leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
import polars as pl

from tamcli.data.arrays import Array
from tamcli.data.keys import match_series

Chains = Sequence[Sequence[str]]
"""Key columns: nested within a chain, from the coarsest, and crossed between chains."""


@dataclass(frozen=True)
class Hierarchy:
    leaves: Array
    """(L,) positions among the S series."""
    is_leaf: Array
    """(S,)"""
    nodes: Array
    """(levels, L) the series that each leaf is part of at each level; -1 where that one is not among the series."""

    @classmethod
    def of(cls, keys: pl.DataFrame, chains: Chains) -> Self:
        is_leaf = are_leaves(keys)
        nodes = [match_series(keys, level) for level in keys_by_level(keys.filter(is_leaf), chains)]
        return cls(np.flatnonzero(is_leaf), is_leaf, np.array(nodes))

    @cached_property
    def summing(self) -> Any:
        """(S, L) the sparse matrix H, from leaves to all series."""
        from scipy.sparse import csr_array

        level, leaf = np.nonzero(self.nodes >= 0)
        return csr_array((np.ones(len(leaf)), (self.nodes[level, leaf], leaf)), (len(self.is_leaf), len(self.leaves)))

    def sums(self, values: Array) -> Array:
        """(S, ...) the values with each aggregate's replaced by the sum of its leaves'."""
        return self.summing @ values[self.leaves]


def are_leaves(keys: pl.DataFrame) -> Array:
    return np.all([column.is_not_null().to_numpy() for column in keys], axis=0)


def keys_by_level(leaves: pl.DataFrame, chains: Chains) -> Iterator[pl.DataFrame]:
    """For each level, from the total down to the leaves, the keys of each leaf's series there."""
    for depths in product(*(range(len(chain) + 1) for chain in chains)):
        summed = {key for chain, depth in zip(chains, depths, strict=True) for key in chain[depth:]}
        yield pl.DataFrame([column.clear(len(column)) if column.name in summed else column for column in leaves])
