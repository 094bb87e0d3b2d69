"""offset(x): x itself, added to the forecast."""

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.base import Effect
from tamcli.effects.inputs import Chunk


class Offset(Effect):
    """Its column is measured from the training minimum, which loses fewer digits; the intercept makes that up."""

    symbol = "offset"
    fixed = True

    @classmethod
    def arguments(cls) -> list[str]:
        return []

    def width(self, learnt: Arrays) -> int:
        return 1

    def penalty(self, learnt: Arrays) -> Array:
        return np.zeros(1)

    def fill(self, learnt: Arrays, chunk: Chunk, out: Array) -> None:
        x = self.inputs[0]
        out[0] = (chunk.values[x] - chunk.ranges[x][0]).reshape(-1)
