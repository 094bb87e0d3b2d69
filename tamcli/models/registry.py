"""Every kind of model that a spec can name."""

from tamcli.models.additive.model import Additive
from tamcli.models.base import Model
from tamcli.models.naive import Naive
from tamcli.models.networks.dense.model import DenseModel
from tamcli.models.networks.tft.model import Tft

MODELS: dict[str, type[Model]] = {
    "tam": Additive,
    "naive": Naive,
    "dense": DenseModel,
    "tft": Tft,
}
