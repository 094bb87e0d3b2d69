"""Work on many rows or streams, in pieces that fit the processor's cache, on all the threads."""

from collections.abc import Callable
from typing import TypeVar

from tamcli.runtime.threads import thread_map

PIECE_VALUES = 100_000

Result = TypeVar("Result")


def in_pieces(work: Callable[[slice], Result], count: int, size: int) -> list[Result]:
    """`work` on slices of `count` items, each of which holds `size` numbers."""
    step = max(1, PIECE_VALUES // size)
    return thread_map(work, [slice(start, start + step) for start in range(0, count, step)])
