"""Every kind of layer that a spec can name."""

from tamcli.stack.base import Layer
from tamcli.stack.conformal import Conformal
from tamcli.stack.opera import Opera
from tamcli.stack.reconcile import Reconcile

LAYERS: dict[str, type[Layer]] = {
    "opera": Opera,
    "reconcile": Reconcile,
    "conformal": Conformal,
}
