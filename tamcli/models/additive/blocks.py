"""Series in blocks that are small enough to fit at once."""

import numpy as np

from tamcli.data.arrays import Array, Arrays, batches

BLOCK_ROWS = 100_000
BLOCK_GRAM_VALUES = 2_000_000


def series_blocks(rows: Array, groups: int, width: int) -> list[slice]:
    """From the (S,) rows of each series, and the Gram matrices that each needs."""
    costs = np.maximum(rows / BLOCK_ROWS, np.minimum(rows, groups) * width**2 / BLOCK_GRAM_VALUES)
    return batches(np.ceil(costs * 10**6).astype(np.int64), 10**6)


def joined(blocks: list[Arrays]) -> Arrays:
    names = sorted({name for block in blocks for name in block})
    return {name: np.concatenate([block[name] for block in blocks if name in block]) for name in names}
