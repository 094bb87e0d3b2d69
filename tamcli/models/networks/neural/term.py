"""One `n()` term as a network to train, and as an effect once trained."""

import torch
from pydantic import InstanceOf
from torch import Tensor, nn

from tamcli.data.arrays import Arrays
from tamcli.effects.inputs import Survey
from tamcli.effects.neural import Neural
from tamcli.models.networks.layers.dense import Dense

_OWN_WEIGHTS = 500_000


class Trained(Neural):
    """An `n()` effect whose layers are given, not drawn."""

    layers: InstanceOf[dict]  # type: ignore[type-arg]

    def learn(self, survey: Survey) -> Arrays:
        return self.layers


class TermNetwork(nn.Module):
    """The effect's hidden layers, which all cells share, under a linear head that may differ by cell."""

    def __init__(self, effect: Neural, layers: Arrays, cells: int) -> None:
        super().__init__()
        size = effect.n_neurons
        widths = [len(effect.inputs), *[size] * (effect.n_hidden_layers - 1)]
        self.hidden = nn.Sequential(*(Dense(width, size, effect.act) for width in widths))
        self.head = Dense(size, 1)
        self.head.weight.detach().zero_()
        # With too many cells to give each a head, the solve that follows tells them apart.
        self.table = nn.Parameter(torch.zeros(cells if cells * size <= _OWN_WEIGHTS else 1, size + 1))
        for number, (weight, bias) in enumerate(self._layers()):
            weight.copy_(torch.tensor(layers[f"weights{number}"].T))
            bias.copy_(torch.tensor(layers[f"biases{number}"][:, 0]))

    def forward(self, z: Tensor, cell: Tensor) -> Tensor:
        """(rows, inputs) and (rows,) to (rows,)."""
        hidden = self.hidden(z)
        hidden, own = hidden * hidden.shape[1] ** -0.5, self.table.index_select(0, cell % len(self.table))
        output: Tensor = self.head(hidden)[:, 0] + (hidden * own[:, 1:]).sum(1) + own[:, 0]
        return output

    def layers(self) -> Arrays:
        """As the effect stores them."""
        arrays = {}
        for number, (weight, bias) in enumerate(self._layers()):
            arrays[f"weights{number}"] = weight.T.cpu().double().contiguous().numpy()
            arrays[f"biases{number}"] = bias[:, None].cpu().double().numpy()
        return arrays

    def _layers(self) -> list[list[Tensor]]:
        return [[weight.detach() for weight in layer.parameters()] for layer in self.hidden]
