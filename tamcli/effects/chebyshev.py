"""p(x): Chebyshev polynomials."""

import numpy as np
from pydantic import Field

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.base import Curve, Extrapolation
from tamcli.effects.namespace import empty, like, namespace


class Chebyshev(Curve):
    symbol = "p"

    deg: int = Field(5, ge=1, le=500)
    s: float = Field(0, ge=0, le=8)

    @property
    def default_extrapolation(self) -> Extrapolation:
        return "constant"

    def width(self, learnt: Arrays) -> int:
        return self.deg

    def penalty(self, learnt: Arrays) -> Array:
        return np.arange(1.0, self.deg + 1) ** (2 * self.s)

    def basis(self, learnt: Arrays, z: Array, out: Array) -> None:
        out[0] = z
        _recur(2 * z, 1, out)

    def slope(self, learnt: Arrays, z: Array) -> Array:
        """The derivative of Tⱼ is j·Uⱼ₋₁, with U the polynomials of the second kind."""
        second_kind = empty((self.deg, len(z)), z)
        second_kind[0] = 1
        _recur(2 * z, 0, second_kind)
        return second_kind * like(np.arange(1.0, self.deg + 1)[:, None], z)


def _recur(twice_z: Array, before: int, out: Array) -> None:
    """Each row from the two above it; `before` stands above the first."""
    for j in range(1, len(out)):
        namespace(out).multiply(out[j - 1], twice_z, out=out[j])
        out[j] -= out[j - 2] if j > 1 else before
