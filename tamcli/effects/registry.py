"""Every effect that a formula can name."""

from tamcli.effects.base import Effect
from tamcli.effects.categorical import Categorical
from tamcli.effects.chebyshev import Chebyshev
from tamcli.effects.fourier import Fourier
from tamcli.effects.linear import Linear
from tamcli.effects.linear_tree import LinearTree
from tamcli.effects.neural import Neural
from tamcli.effects.offset import Offset
from tamcli.effects.physics import Physics
from tamcli.effects.pid import Pid
from tamcli.effects.radial import Radial
from tamcli.effects.spline import Spline
from tamcli.effects.tensor import Tensor
from tamcli.effects.trees import Trees
from tamcli.effects.wavelet import Wavelet

_ALL: list[type[Effect]] = [
    Linear,
    Spline,
    Fourier,
    Categorical,
    Tensor,
    Chebyshev,
    Radial,
    Neural,
    Trees,
    Wavelet,
    Physics,
    Pid,
    LinearTree,
    Offset,
]
EFFECTS = {effect.symbol: effect for effect in _ALL}
