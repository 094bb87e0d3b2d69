"""rbf(x, ...): Gaussian or Matérn bumps at centres drawn from the data."""

import math

import numpy as np
from pydantic import Field, field_validator

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.base import MAX_DECAY, Count
from tamcli.effects.inputs import Survey
from tamcli.effects.namespace import empty, like, namespace
from tamcli.effects.several import Surface

MEDIAN_POINTS = 256
"""The rows whose distances from each other set the default γ."""


class Radial(Surface):
    """A Matérn bump has the length scale 1/√γ. Data with fewer distinct points than `n_centers` gets one at each."""

    symbol = "rbf"

    n_centers: Count = 50
    gamma: float | None = Field(None, gt=0, le=1e12)
    nu: float | None = None

    @field_validator("nu")
    @classmethod
    def _check(cls, nu: float | None) -> float | None:
        if nu not in (None, 0.5, 1.5, 2.5):
            raise ValueError(f"{nu:g} is not a choice. Choose from 0.5, 1.5, 2.5, or leave it out for a Gaussian.")
        return nu

    def learn(self, survey: Survey) -> Arrays:
        points = np.random.default_rng(self.seed).permutation(survey.sample(self.inputs).T)
        candidates = points[: 20 * self.n_centers]
        # Rounding lets cells with different ranges agree on a point that they share.
        firsts = np.sort(np.unique(candidates.round(9), axis=0, return_index=True)[1])
        return {"centres": candidates[firsts[: self.n_centers]], "gamma": np.array(self.gamma or _gamma(points))}

    def width(self, learnt: Arrays) -> int:
        return len(learnt["centres"])

    def penalty(self, learnt: Arrays) -> Array:
        return np.ones(self.width(learnt))

    def basis(self, learnt: Arrays, z: Array, out: Array) -> None:
        xp, rate = namespace(z), self._rate(learnt)
        _squared_distances(learnt["centres"] * rate, z * rate, out)
        if self.nu is not None:
            xp.sqrt(out, out=out)
        xp.minimum(out, xp.full_like(out[:1], MAX_DECAY), out=out)
        polynomial = None if self.nu in (None, 0.5) else 1 + out if self.nu == 1.5 else 1 + out * (1 + out / 3)
        xp.exp(xp.negative(out, out=out), out=out)
        if polynomial is not None:
            out *= polynomial

    def slope(self, learnt: Arrays, z: Array, direction: Array) -> Array:
        xp, rate = namespace(z), self._rate(learnt)
        squares = empty((self.width(learnt), z.shape[1]), z)
        _squared_distances(learnt["centres"] * rate, z * rate, squares)
        # r·dr/dt, with r in units of 1/rate.
        along = rate**2 * ((z * direction).sum(0) - like(learnt["centres"], z) @ direction)
        if self.nu is None:
            return -2 * along * xp.exp(-squares)
        r = xp.sqrt(squares)
        if self.nu == 0.5:
            # A centre on the edge itself is left at full speed, whatever the direction.
            return -xp.exp(-r) * xp.where(r > 1e-9 * rate, along / r.clip(min=1e-300), rate)
        return -along * xp.exp(-r) * (1 if self.nu == 1.5 else (1 + r) / 3)

    def _rate(self, learnt: Arrays) -> float:
        return math.sqrt(float(learnt["gamma"]) * (1 if self.nu is None else 2 * self.nu))


def _squared_distances(centres: Array, z: Array, out: Array) -> None:
    """From differences, since expanding the square would lose half the digits of a small distance."""
    xp, centres = namespace(z), like(centres, z)
    xp.square(xp.subtract(z[0], centres[:, :1], out=out), out=out)
    for axis in range(1, len(z)):
        difference = z[axis] - centres[:, axis, None]
        out += xp.square(difference, out=difference)


def _gamma(points: Array) -> float:
    """1 / median r², among pairs of different points."""
    some = points[:MEDIAN_POINTS]
    squares = np.empty((len(some), len(some)))
    _squared_distances(some, some.T, squares)
    apart = squares[squares > 1e-18]
    return float(1 / np.median(apart)) if len(apart) else 1.0
