"""Every kind of layer that a spec can name."""

from tamcli.stack.adaptive import Adaptive
from tamcli.stack.base import Layer
from tamcli.stack.conformal import Conformal
from tamcli.stack.kalman import Kalman
from tamcli.stack.opera import Opera
from tamcli.stack.reconcile import Reconcile

LAYERS: dict[str, type[Layer]] = {
    "kalman": Kalman,
    "adaptive": Adaptive,
    "opera": Opera,
    "reconcile": Reconcile,
    "conformal": Conformal,
}
