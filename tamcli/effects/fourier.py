"""f(x): a Fourier series with a Sobolev penalty."""

from typing import Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.base import MAX_WIDTH, Curve, Extrapolation
from tamcli.effects.inputs import Chunk, Survey
from tamcli.effects.namespace import empty, like, namespace
from tamcli.settings import SettingError


class Fourier(Curve):
    """The columns are cos and sin of the first harmonic, then of the second, and so on."""

    symbol = "f"

    m: int = Field(10, ge=1, le=MAX_WIDTH // 2)
    s: float = Field(1, ge=0, le=8)
    cyclic: bool = False
    period: tuple[float, float] | None = None

    @field_validator("period", mode="before")
    @classmethod
    def _check_pair(cls, period: object) -> object:
        if period is not None and not (isinstance(period, tuple) and len(period) == 2):
            raise ValueError("a period is (low, high). Write period=(0, 7) for a cycle of length 7.")
        return period

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.period and not self.cyclic:
            raise SettingError("only a cyclic effect has a period. Add cyclic=True.", "period")
        if self.period and self.period[0] >= self.period[1]:
            raise SettingError("a period is (low, high), two values that are one point of the cycle.", "period")
        return self

    @property
    def default_extrapolation(self) -> Extrapolation:
        return "continue" if self.cyclic else "constant"

    def learn(self, survey: Survey) -> Arrays:
        x = self.inputs[0]
        if not self.cyclic or self.period or x.cycle:
            return {}
        # The largest of a run of integers is the neighbour of the smallest, not the same point.
        return {"spacing": np.array(float(x.is_discrete and (survey.levels(x) % 1 == 0).all()))}

    def position(self, learnt: Arrays, chunk: Chunk) -> Array:
        x = self.inputs[0]
        if "spacing" in learnt:
            low, high = chunk.ranges[x]
            return chunk.scaled(x, (low, high + float(learnt["spacing"]) * (high > low)))
        return chunk.scaled(x, (self.period or x.cycle) if self.cyclic else None)

    def width(self, learnt: Arrays) -> int:
        return 2 * self.m

    def penalty(self, learnt: Arrays) -> Array:
        return sobolev_weights(self.m, self.s)

    def basis(self, learnt: Arrays, z: Array, out: Array) -> None:
        harmonics(z * self._rate, out)

    def slope(self, learnt: Arrays, z: Array) -> Array:
        return self.derivative(learnt, z, 1)

    def derivative(self, learnt: Arrays, z: Array, order: int) -> Array:
        waves = empty((2 * self.m, len(z)), z)
        self.basis(learnt, z, waves)
        rates = like(np.arange(1, self.m + 1)[:, None] * self._rate, z)
        for _ in range(order):
            waves = namespace(z).stack([-rates * waves[1::2], rates * waves[::2]], axis=1).reshape(waves.shape)
        return waves

    @property
    def _rate(self) -> float:
        return np.pi if self.cyclic else np.pi / 2


def sobolev_weights(count: int, smoothness: float) -> Array:
    return np.repeat(1 + np.arange(1.0, count + 1) ** (2 * smoothness), 2)


def harmonics(angle: Array, out: Array) -> None:
    """Fill (2m, n) with cos and sin of each multiple of the angle, by Chebyshev's recurrence."""
    xp = namespace(angle)
    pairs = out.reshape(-1, 2, len(angle))
    # numpy's tan is vectorised where its sin and cos are not, so both come from the half-angle formulas.
    tangent = xp.tan(angle / 2)
    ratio = 2 / (1 + tangent * tangent)
    xp.subtract(ratio, 1, out=pairs[0, 0])
    xp.multiply(ratio, tangent, out=pairs[0, 1])
    twice_cos = 2 * pairs[0, 0]
    for j in range(1, len(pairs)):
        xp.multiply(pairs[j - 1], twice_cos, out=pairs[j])
        if j == 1:
            pairs[1, 0] -= 1
        else:
            pairs[j] -= pairs[j - 2]
