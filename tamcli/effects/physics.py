"""phys(x): a curve that is penalised for breaking the equation D0·f + D1·f′ + D2·f″ = 0, in x's own units."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.base import EDGE, Curve, Extrapolation
from tamcli.effects.fourier import Fourier
from tamcli.effects.inputs import Chunk, Ranges, Survey, half_width
from tamcli.effects.namespace import empty, like, namespace, to_numpy
from tamcli.effects.neural import Neural
from tamcli.effects.spline import Spline
from tamcli.settings import SettingError

MAX_GROWTH = 1000.0
"""Outside the data, the equation is followed until one of its solutions has grown by this factor."""
Coefficient = Annotated[float, Field(ge=-1e30, le=1e30)]


class Physics(Curve):
    """With `continue`, each column goes on as the solution that has its value and slope at the edge."""

    symbol = "phys"

    family: Literal["spline", "fourier", "neural"] = Field("spline", alias="basis")
    k: int = Field(20, ge=1, le=500)
    D0: Coefficient = 0
    D1: Coefficient = 0
    D2: Coefficient = 1
    seed: int = Field(42, ge=0, lt=2**63)

    @classmethod
    def arguments(cls) -> list[str]:
        return ["basis", *super().arguments()[1:]]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.D0 or self.D1 or self.D2):
            raise SettingError("D0, D1 and D2 are all 0, which is no equation. Set one of them.", "D2")
        return self

    @property
    def default_extrapolation(self) -> Extrapolation:
        """With D2 alone it is a smoothing spline, and no equation was meant."""
        return "continue" if self.D0 or self.D1 else "saturation"

    def learn(self, survey: Survey) -> Arrays:
        return self._inner.learn(survey)

    def width(self, learnt: Arrays) -> int:
        return self._inner.width(learnt)

    def penalty(self, learnt: Arrays) -> Array:
        """For a range of width 2, where x's units are z's."""
        return self._mean_square(learnt, np.ones(1))[0]

    @property
    def has_units(self) -> bool:
        return True

    def cell_penalty(self, learnt: Arrays, ranges: Ranges) -> Array:
        return self._mean_square(learnt, half_width(*ranges[self.inputs[0]])[:, 0])

    def basis(self, learnt: Arrays, z: Array, out: Array) -> None:
        self._inner.basis(learnt, z[None] if self.family == "neural" else z, out)

    def slope(self, learnt: Arrays, z: Array) -> Array:
        return self._derivative(learnt, z, 1)

    def fill(self, learnt: Arrays, chunk: Chunk, out: Array) -> None:
        if (self.extrapolate or self.default_extrapolation) != "continue":
            return super().fill(learnt, chunk, out)
        x, z = self.inputs[0], self.position(learnt, chunk)
        edge = z.clip(-1, 1)
        self.basis(learnt, edge, out)
        if len(outside := np.flatnonzero(to_numpy(abs(z) > EDGE))):
            half = to_numpy(half_width(*chunk.ranges[x]))[outside // chunk.values[x].shape[1], 0]
            outside = like(outside, z)
            of_value, of_slope = self._solutions(to_numpy((z - edge)[outside]) * half)
            out[:, outside] *= like(of_value, z)
            out[:, outside] += self.slope(learnt, edge[outside]) * like(of_slope / half, z)
        return None

    @property
    def _inner(self) -> Spline | Fourier | Neural:
        if self.family == "neural":
            return Neural(inputs=self.inputs, n_neurons=self.k, act="tanh", seed=self.seed)
        return (
            Spline(inputs=self.inputs, k=self.k) if self.family == "spline" else Fourier(inputs=self.inputs, m=self.k)
        )

    def _derivative(self, learnt: Arrays, z: Array, order: int) -> Array:
        """The first or the second, with respect to z."""
        if not isinstance(inner := self._inner, Neural):
            return inner.derivative(learnt, z, order)
        weights = like(learnt["weights0"], z)
        tanh = namespace(z).tanh(weights * z + like(learnt["biases0"], z))
        first = weights * (1 - tanh * tanh) * self.k**-0.5
        return first if order == 1 else -2 * weights * tanh * first

    def _mean_square(self, learnt: Arrays, half: Array) -> Array:
        """(C, width, width) the mean of (Lφ)(Lφ)ᵀ over ranges of these half-widths, by Gauss's rule between knots."""
        intervals = self.k * -(-32 // self.k)
        nodes, weights = np.polynomial.legendre.leggauss(10)
        z = ((2 * np.arange(intervals)[:, None] + 1 + nodes) / intervals - 1).ravel()
        values = empty((self.width(learnt), len(z)), z)
        self.basis(learnt, z, values)
        terms = np.array([values, *(self._derivative(learnt, z, order) for order in (1, 2))])
        products = (terms * np.tile(weights, intervals) / (2 * intervals))[:, None] @ terms.mT
        factors = np.array([self.D0, self.D1, self.D2]) / half.clip(1e-30, 1e30)[:, None] ** np.arange(3)
        return np.tensordot(factors[:, :, None] * factors[:, None], products)

    def _solutions(self, distance: Array) -> tuple[Array, Array]:
        """At these signed distances: the solution that starts with value 1 and slope 0, and that with 0 and 1."""
        roots = np.roots([self.D2, self.D1, self.D0]).astype(complex)
        if not len(roots):
            return np.ones_like(distance), np.zeros_like(distance)
        growth = (roots.real[:, None] * distance).max(0)
        distance = distance / np.maximum(1, growth / np.log(MAX_GROWTH))
        waves = np.exp(roots[:, None] * distance)
        if len(roots) == 1:
            return waves[0].real, np.zeros_like(distance)
        gap = roots[0] - roots[1]
        of_slope = np.where(abs(gap * distance) < 1e-6, distance * waves.mean(0), (waves[0] - waves[1]) / (gap or 1))
        return (waves[0] - roots[0] * of_slope).real, of_slope.real
