"""Array types, and the index arithmetic of ragged data."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

Array = Any
"""A numpy array; in bases and solvers, also a torch tensor. Shapes and types are in each docstring."""

Arrays = dict[str, Array]


def starts_of(lengths: Array) -> Array:
    """Where each run begins when runs of these lengths are laid end to end, then the total."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(firsts: Array, lengths: Array) -> Array:
    """arange(first, first + length) for each pair, end to end."""
    starts = starts_of(lengths)
    return np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)


def run_starts(*columns: Array) -> Array:
    """The positions at which any of the columns takes a new value."""
    changed = np.zeros(len(columns[0]), bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(changed)


def stable_order(keys: Array) -> Array:
    """A stable argsort of non-negative integers, which is a radix sort when they fit 16 bits."""
    return np.argsort(keys.astype(np.uint16) if keys.max(initial=0) < 2**16 else keys, kind="stable")


def batches(sizes: Array, budget: float) -> list[slice]:
    """Consecutive items in slices whose sizes add up to about `budget`; an item is never split."""
    edges = [*run_starts(starts_of(sizes)[:-1] // max(1, int(budget))).tolist(), len(sizes)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def lookup(known: Array, values: Array) -> Array:
    """Each value's position in the sorted `known`, or -1."""
    if not len(known):
        return np.full(np.shape(values), -1)
    if known[-1] - known[0] == len(known) - 1 and (known % 1 == 0).all():
        # Consecutive whole numbers need no search. fmax turns NaN into a position that does not match.
        position = np.fmin(np.fmax(values - known[0], 0), len(known) - 1).astype(np.int64)
    else:
        position = np.minimum(np.searchsorted(known, values), len(known) - 1)
    return np.where(known[position] == values, position, -1)


def distinct(values: Array) -> Array:
    """The sorted values, each once, without NaN."""
    found = pl.Series(values).unique().sort().to_numpy()
    return found[found == found]


def pick(values: Array, position: Array, valid: Array) -> Array:
    """values[position] where valid, and NaN elsewhere."""
    if not len(values):
        return np.full(len(position), np.nan)
    picked = values.take(position, mode="clip").astype(np.float64, copy=False)
    picked[~valid] = np.nan
    return picked


def nested(groups: dict[str, Arrays]) -> Arrays:
    """Several dicts of arrays as one, under names such as `group/array`."""
    return {f"{group}/{name}": array for group, arrays in groups.items() for name, array in arrays.items()}


def within(arrays: Arrays, group: str) -> Arrays:
    """One of the dicts that `nested` joined."""
    return {name[len(group) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{group}/")}
