"""Every kind of model that a spec can name."""

from tamcli.models.additive.model import Additive
from tamcli.models.base import Model
from tamcli.models.naive import Naive

MODELS: dict[str, type[Model]] = {
    "tam": Additive,
    "naive": Naive,
}
