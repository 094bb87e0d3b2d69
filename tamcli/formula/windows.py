"""Reductions over windows of a column, in time that grows with the logarithm of their length."""

import numpy as np

from tamcli.data.arrays import Array, pick


def reduce_windows(operation: np.ufunc, values: Array, end: Array, length: Array, decay: float = 1.0) -> Array:
    """For each window, `operation` over values[end - i] * decay**i for i < length; its identity, or NaN, if empty.

    Each window is pieced together from blocks of 1, 2, 4... values. Unlike a difference of running sums, the result
    owes nothing, not even rounding, to values outside the window.
    """
    result = np.full(len(end), np.nan if operation.identity is None else float(operation.identity))
    blocks, size, longest = values, 1, int(length.max(initial=0))
    while size <= longest:
        some = np.flatnonzero(length & size)
        covered = length[some] & (size - 1)
        block = blocks[end[some] - covered]
        result[some] = operation(result[some], block if decay == 1 else block * decay**covered)
        if 2 * size <= longest:
            older = blocks[:-size] if decay == 1 else blocks[:-size] * decay**size
            blocks = np.concatenate([blocks[:size], operation(blocks[size:], older)])
        size *= 2
    return result


def sum_and_count(values: Array, end: Array, length: Array, decay: float = 1.0) -> tuple[Array, Array]:
    """Of the values that are known in each window, both decayed."""
    missing = np.isnan(values)
    if not missing.any():
        count = length if decay == 1 else (1 - decay**length) / (1 - decay)
        return reduce_windows(np.add, values, end, length, decay), count
    total = reduce_windows(np.add, np.where(missing, 0, values), end, length, decay)
    return total, reduce_windows(np.add, 1.0 - missing, end, length, decay)


def newest_known(values: Array, end: Array, start: Array, back: int = 0) -> Array:
    """The newest known value at or before each `end`, or the `back`-th before that one; NaN if it precedes `start`."""
    known = ~np.isnan(values)
    if known.all():
        return pick(values, end - back, end - back >= start)
    positions = np.flatnonzero(known)
    if not len(positions):
        return np.full(len(end), np.nan)
    rank = np.cumsum(known).take(end, mode="clip") - 1 - back
    position = positions.take(rank, mode="clip")
    return pick(values, position, (rank >= 0) & (position >= start) & (end >= start))
