"""Reductions over windows of a column, in time that grows with the logarithm of their length."""

import numpy as np

from tamcli.data.arrays import Array, pick


def reduce_windows(operation: np.ufunc, values: Array, end: Array, length: Array, decay: float = 1.0) -> Array:
    """For each window, `operation` over values[end - i] * decay**i for i < length; its identity, or NaN, if empty.

    Each window is pieced together from blocks of 1, 2, 4... values. Unlike a difference of running sums, the result
    owes nothing, not even rounding, to values outside the window.
    """
    empty = np.nan if operation.identity is None else float(operation.identity)
    longest = int(length.max(initial=0))
    # Most windows have the full length. Given enough of them, it is quickest to reduce one at every position.
    everywhere = np.full(len(values), empty) if longest and 8 * len(end) > len(values) else None
    odd = np.arange(len(end)) if everywhere is None else np.flatnonzero(length < longest)
    odd_end, odd_length, odd_result = end[odd], length[odd], np.full(len(odd), empty)
    blocks, size = values, 1
    while size <= longest:
        if everywhere is not None and longest & size:
            covered = longest & (size - 1)
            operation(
                everywhere[covered:], _faded(blocks[: len(blocks) - covered], decay, covered), everywhere[covered:]
            )
        some = np.flatnonzero(odd_length & size)
        behind = odd_length[some] & (size - 1)
        odd_result[some] = operation(odd_result[some], _faded(blocks[odd_end[some] - behind], decay, behind))
        if 2 * size <= longest:
            doubled = np.empty(len(blocks))
            doubled[:size] = blocks[:size]
            operation(blocks[size:], _faded(blocks[:-size], decay, size), doubled[size:])
            blocks = doubled
        size *= 2
    if everywhere is None:
        return odd_result
    result = everywhere.take(end, mode="clip")
    result[odd] = odd_result
    return result


def _faded(values: Array, decay: float, age: Array | int) -> Array:
    return values if decay == 1 else values * decay**age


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
