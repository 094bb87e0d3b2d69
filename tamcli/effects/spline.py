"""s(x): penalised B-splines on equal intervals (Eilers and Marx's P-splines)."""

from functools import cache
from math import comb, factorial
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.base import Count, Curve, Extrapolation, difference_penalty
from tamcli.effects.namespace import empty, like, namespace
from tamcli.settings import SettingError


class Spline(Curve):
    symbol = "s"

    k: Count = 10
    deg: int = Field(3, ge=0, le=7)
    p: int = Field(2, ge=0, le=7)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.p >= self.k + self.deg:
            raise SettingError(f"differences of order {self.p} need k + deg above {self.p}. Raise k, or lower p.", "p")
        return self

    @property
    def default_extrapolation(self) -> Extrapolation:
        return "saturation"

    def width(self, learnt: Arrays) -> int:
        return self.k + self.deg

    def penalty(self, learnt: Arrays) -> Array:
        return difference_penalty(self.k + self.deg, self.p)

    def basis(self, learnt: Arrays, z: Array, out: Array) -> None:
        self._evaluate(_pieces(self.deg), z, out)

    def slope(self, learnt: Arrays, z: Array) -> Array:
        return self.derivative(learnt, z, 1)

    def derivative(self, learnt: Arrays, z: Array, order: int) -> Array:
        out = empty((self.k + self.deg, len(z)), z)
        self._evaluate(np.polynomial.polynomial.polyder(_pieces(self.deg), order, self.k / 2, axis=1), z, out)
        return out

    def _evaluate(self, pieces: Array, z: Array, out: Array) -> None:
        """Only deg + 1 splines are non-zero at a point, each one of `pieces` at the place within the interval."""
        xp, n = namespace(z), len(z)
        place = (z + 1) * (self.k / 2)
        inside = z.min() >= -1 and z.max() <= 1
        if inside:
            interval = xp.astype(place, xp.int64).clip(max=self.k - 1)
        else:
            place = place.clip(-self.deg - 1, self.k + self.deg)
            interval = xp.astype(xp.floor(place), xp.int64) - 1 * (z == 1)
        place -= interval
        powers = empty((pieces.shape[1], n), z)
        powers[:1] = 1
        for power in range(1, len(powers)):
            xp.multiply(powers[power - 1], place, out=powers[power])
        out[:] = 0
        flat, target = out.reshape(-1), interval * n + xp.arange(n, device=z.device)
        for offset, values in enumerate(like(pieces, z) @ powers):
            if inside:
                flat[offset * n :][target] = values
            else:
                exists = (interval + offset >= 0) & (interval + offset < len(out))
                flat[target[exists] + offset * n] = values[exists]


@cache
def _pieces(degree: int) -> Array:
    """[i, j]: the coefficient of uʲ in the i-th spline that is non-zero on an interval, with u from 0 to 1.

    It expands the cardinal B-spline, Σᵣ (-1)ʳ C(d+1, r) (x - r)₊ᵈ / d!, at x = u + d - i.
    """
    d = degree

    def coefficient(i: int, j: int) -> float:
        terms = ((-1) ** r * comb(d + 1, r) * (d - i - r) ** (d - j) for r in range(d - i + 1))
        return float(comb(d, j) * sum(terms) / factorial(d))

    return np.array([[coefficient(i, j) for j in range(d + 1)] for i in range(d + 1)])
