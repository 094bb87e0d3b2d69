"""Each loss as a rule that turns a fit into the targets and weights of the next least-squares fit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from tamcli.data.arrays import Array
from tamcli.models.additive.families import Family
from tamcli.models.additive.sample import Sample, weighted

HUBER_LIMIT = 1.345
"""In robust standard deviations: it keeps 95% of the efficiency of least squares on normal errors."""
WINSORISED_VARIANCE = 0.7102
"""Of a standard normal that is clipped at HUBER_LIMIT."""
HUBER_REACH = 8.0
SPREAD_STEPS = 4
OVERSHOOT = 1.6
"""Below 2, a longer step than the majoriser's still goes downhill."""
LARGEST_STEP = 30.0
"""In η, for one row: it keeps a family's first steps from overflowing."""


class Loss(ABC):
    @abstractmethod
    def working(self, sample: Sample, fit: Array, spread: Array) -> Sample:
        """Around (n,) Φθ, where (cells,) `spread` is the residuals' robust standard deviation."""


class Square(Loss):
    def working(self, sample: Sample, fit: Array, spread: Array) -> Sample:
        return sample


@dataclass(frozen=True)
class Huber(Loss):
    reach: float = np.inf
    """A target further off than so many spreads is moved in, and weighs more to pull as hard as before. The solution
    is the same, but one wild target no longer passes for the noise of all the others."""

    def working(self, sample: Sample, fit: Array, spread: Array) -> Sample:
        spread, residual = sample.by_row(spread), sample.target - fit
        if self.reach < np.inf:
            residual = residual.clip(-self.reach * spread, self.reach * spread)
        weight = 1 / np.maximum(1, abs(residual) / (HUBER_LIMIT * spread))
        return replace(sample, target=fit + residual, weight=weighted(sample.weight, weight))


@dataclass(frozen=True)
class Pinball(Loss):
    """Hunter and Lange's majoriser, with the kink rounded over a width that shrinks as the rows grow."""

    level: float
    width: Array
    """(cells,) in units of the spread."""

    def working(self, sample: Sample, fit: Array, spread: Array) -> Sample:
        residual, normal = sample.target - fit, NormalDist()
        size = np.maximum(abs(residual), sample.by_row(self.width * spread))
        # On normal errors this loss then curves as the square does, so that a λ means the same under both.
        slope = spread / (2 * normal.pdf(normal.inv_cdf(self.level)))
        target = fit + OVERSHOOT * (residual + (2 * self.level - 1) * size)
        return replace(sample, target=target, weight=weighted(sample.weight, sample.by_row(slope / OVERSHOOT) / size))


@dataclass(frozen=True)
class Likelihood(Loss):
    """Fisher scoring."""

    family: Family

    def working(self, sample: Sample, fit: Array, spread: Array) -> Sample:
        mean = self.family.mean(fit + sample.offset)
        slope, error = self.family.slope(mean), sample.target - mean
        # Weight and step give up the same factor, so the gradient, and with it the solution, stays exact.
        damping = np.maximum(1, abs(error) / slope / LARGEST_STEP)
        weight = weighted(sample.weight, self.family.information(mean) * damping)
        return replace(sample, target=fit + error / slope / damping, weight=weight)


def robust_spread(sample: Sample, residual: Array) -> Array:
    """(cells,) Huber's proposal 2: the standard deviation that the clipped residuals imply."""
    size = abs(residual)
    spread = first = 1.25 * sample.mean(size)
    for _ in range(SPREAD_STEPS):
        spread = np.sqrt(sample.mean(np.minimum(size, sample.by_row(HUBER_LIMIT * spread)) ** 2) / WINSORISED_VARIANCE)
    return np.maximum(spread, 1e-6 * first) + 1e-150
