"""l(x): a straight line."""

import math

import numpy as np
from pydantic import Field

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.base import Curve, Extrapolation
from tamcli.effects.namespace import namespace


class Linear(Curve):
    symbol = "l"

    scaled: float = Field(math.pi, ge=1e-3, le=1e3)

    @property
    def default_extrapolation(self) -> Extrapolation:
        return "continue"

    def width(self, learnt: Arrays) -> int:
        return 1

    def penalty(self, learnt: Arrays) -> Array:
        return np.ones(1)

    def basis(self, learnt: Arrays, z: Array, out: Array) -> None:
        namespace(z).multiply(z, self.scaled, out=out[0])

    def slope(self, learnt: Arrays, z: Array) -> Array:
        return namespace(z).full_like(z[None], self.scaled)
