"""Whether one forecast is worse than another by more than chance, when errors are correlated.

Losses are summed within a few large blocks, and the blocks are taken as the sample of a t test (Ibragimov and Müller,
2010). Whatever correlation there is inside a block, between steps, origins or series, then does no harm.
"""

from math import atan, isqrt, pi, sqrt

import numpy as np

from tamcli.data.arrays import Array

FEWEST_BLOCKS = 4
MOST_BLOCKS = 12


def block_count(separate: int) -> int:
    """How many blocks to make of so many units that share no target; 0 if they are too few for a test."""
    return 0 if separate < FEWEST_BLOCKS else min(max(isqrt(separate), FEWEST_BLOCKS), MOST_BLOCKS)


def student_tail(t: float, freedom: int) -> float:
    """P(T > t). With t = √ν·tan θ, the density is proportional to cos(θ)^(ν−1)."""

    def area(start: float) -> float:
        angles = np.linspace(start, pi / 2, 4001)
        return float(np.trapezoid(np.cos(angles) ** (freedom - 1), angles))

    return area(atan(t / sqrt(freedom))) / area(-pi / 2)


def p_value_of_excess(loss: Array, allowed: Array, blocks: int) -> float:
    """The one-sided p-value for `loss` being above `allowed`. Both are (units,), with neighbours side by side."""
    starts = np.arange(blocks) * len(loss) // blocks
    loss, allowed = np.add.reduceat(loss, starts), np.add.reduceat(allowed, starts)
    # Relative, so that one hard season does not drown the evidence of the others.
    excess = (loss - allowed) / np.maximum(loss + allowed, np.finfo(float).tiny)
    spread = max(float(excess.std(ddof=1)), 1e-12)
    return student_tail(float(excess.mean()) / spread * sqrt(blocks), blocks - 1)
