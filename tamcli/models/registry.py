"""Every kind of model that a spec can name."""

from tamcli.models.additive.joint import Joinable
from tamcli.models.base import Model
from tamcli.models.ets.model import Ets
from tamcli.models.external import External
from tamcli.models.naive import Naive
from tamcli.models.networks.dense.model import DenseModel
from tamcli.models.networks.neural.model import NeuralAdditive
from tamcli.models.networks.tft.model import Tft

MODELS: dict[str, type[Model]] = {
    "tam": Joinable,
    "naive": Naive,
    "ets": Ets,
    "external": External,
    "neural": NeuralAdditive,
    "dense": DenseModel,
    "tft": Tft,
}
