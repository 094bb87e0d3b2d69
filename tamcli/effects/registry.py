"""Every effect that a formula can name."""

from tamcli.effects.base import Effect
from tamcli.effects.categorical import Categorical
from tamcli.effects.fourier import Fourier
from tamcli.effects.linear import Linear
from tamcli.effects.spline import Spline
from tamcli.effects.tensor import Tensor

_ALL: list[type[Effect]] = [
    Linear,
    Spline,
    Fourier,
    Categorical,
    Tensor,
]
EFFECTS = {effect.symbol: effect for effect in _ALL}
