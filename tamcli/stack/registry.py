"""Every kind of layer that a spec can name."""

from tamcli.stack.base import Layer
from tamcli.stack.conformal import Conformal

LAYERS: dict[str, type[Layer]] = {
    "conformal": Conformal,
}
