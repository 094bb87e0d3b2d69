"""The transforms that a target or a variable may be wrapped in."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array

_LARGEST_EXPONENT = 200.0


@dataclass(frozen=True)
class Transform:
    function: Callable[[Array], Array]
    mean: Callable[[Array, Array], Array]
    """The mean, in the original units, of a normal variable with this mean and variance after the transform."""
    domain: str

    def __call__(self, values: Array) -> Array:
        """NaN outside the domain."""
        with np.errstate(all="ignore"):
            result = self.function(values)
        return np.where(np.isfinite(result), result, np.nan)


def _exp(values: Array) -> Array:
    return np.exp(np.minimum(values, _LARGEST_EXPONENT))


TRANSFORMS = {
    "log": Transform(np.log, lambda mean, var: _exp(mean + var / 2), "above 0"),
    "log1p": Transform(np.log1p, lambda mean, var: _exp(mean + var / 2) - 1, "above -1"),
    "sqrt": Transform(np.sqrt, lambda mean, var: np.maximum(mean, 0) ** 2 + var, "0 or more"),
    "asinh": Transform(np.arcsinh, lambda mean, var: (_exp(var / 2 + mean) - _exp(var / 2 - mean)) / 2, "finite"),
}
