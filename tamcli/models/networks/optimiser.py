"""AdamW with gradient clipping."""

import torch
from torch import Tensor, nn

from tamcli.models.networks.layers.weights import is_matrix

_MOMENTUM, _MEMORY = 0.9, 0.99


class AdamW:
    """Works on one vector that all the weights are views of, so an update is ten operations however many layers.

    torch's own optimisers also take a second to import.
    """

    def __init__(self, network: nn.Module, weight_decay: float, clip: float) -> None:
        named = dict(network.named_parameters())
        self.parameters, self.clip, self.updates = list(named.values()), clip, 0
        self.weights = torch.cat([parameter.detach().flatten() for parameter in self.parameters])
        views = torch.split(self.weights, [parameter.numel() for parameter in self.parameters])
        for parameter, view in zip(self.parameters, views, strict=True):
            parameter.data = view.view_as(parameter)
        self.decay = torch.cat([p.new_full((p.numel(),), weight_decay * is_matrix(name)) for name, p in named.items()])
        self.mean, self.square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)

    def update(self, loss: Tensor, lr: float) -> None:
        parts = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        gradient = torch.cat([part.flatten() for part in parts])
        gradient *= (self.clip / gradient.norm()).clamp(max=1)
        self.updates += 1
        # The offsets keep the moments of an unused weight from decaying into denormal numbers, which are slow.
        self.mean.lerp_(gradient + 1e-20, 1 - _MOMENTUM)
        self.square.lerp_(gradient.square_().add_(1e-16), 1 - _MEMORY)
        size = lr * (1 - _MEMORY**self.updates) ** 0.5 / (1 - _MOMENTUM**self.updates)
        self.weights.addcmul_(self.weights, self.decay, value=-lr).addcdiv_(self.mean, self.square.sqrt(), value=-size)
