"""Every kind of layer that a spec can name."""

from tamcli.stack.base import Layer
from tamcli.stack.conformal import Conformal
from tamcli.stack.opera import Opera

LAYERS: dict[str, type[Layer]] = {
    "opera": Opera,
    "conformal": Conformal,
}
