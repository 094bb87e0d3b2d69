"""The families of generalised linear models, each with its link."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array

LARGEST_LOG = 200.0
LARGEST_LOGIT = 25.0


@dataclass(frozen=True)
class Family:
    link: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    """μ from η."""
    slope: Callable[[Array], Array]
    """dμ/dη, from μ."""
    information: Callable[[Array], Array]
    """A row's weight, (dμ/dη)² over the variance at μ."""
    allows: Callable[[Array], Array]
    domain: str
    prior: tuple[float, float]
    """A sum and a count of imagined targets, which keep a mean of real ones off the edge of the domain."""

    def variance(self, mean: Array) -> Array:
        """Of a target with this mean, but for the dispersion."""
        return self.slope(mean) ** 2 / self.information(mean)


def _exp(eta: Array) -> Array:
    return np.exp(eta.clip(-LARGEST_LOG, LARGEST_LOG))


def _logit(mean: Array) -> Array:
    return np.log(mean / (1 - mean))


def _logistic(eta: Array) -> Array:
    return 1 / (1 + np.exp(-eta.clip(-LARGEST_LOGIT, LARGEST_LOGIT)))


def _same(mean: Array) -> Array:
    return mean


def _spread(mean: Array) -> Array:
    return mean * (1 - mean)


FAMILIES = {
    "poisson": Family(np.log, _exp, _same, _same, lambda y: y >= 0, "0 or more", (0.5, 0)),
    "gamma": Family(np.log, _exp, _same, np.ones_like, lambda y: y > 0, "above 0", (0, 0)),
    "binomial": Family(_logit, _logistic, _spread, _spread, lambda y: (y >= 0) & (y <= 1), "from 0 to 1", (0.5, 1)),
}
