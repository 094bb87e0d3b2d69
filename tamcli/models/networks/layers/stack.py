"""A stack of dense layers beside a linear skip."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from tamcli.models.networks.layers.dense import Dense
from tamcli.models.networks.layers.gating import Dropout

_STRETCH = 3.0


class DenseStack(nn.Module):
    def __init__(self, inputs: int, hidden: Sequence[int], outputs: int, activation: str, dropout: float = 0.0) -> None:
        super().__init__()
        widths = [inputs, *hidden]
        self.hidden = nn.ModuleList(Dense(before, after, activation) for before, after in pairwise(widths))
        self.dropout = Dropout(dropout)
        self.head = Dense(widths[-1], outputs)
        self.skip = Dense(inputs, outputs, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        """(rows, inputs) to (rows, outputs)."""
        # Runs of rows share a dropout mask, which makes drawing them cheap.
        hidden = x.view(-1, 16 if len(x) % 16 == 0 else 1, x.shape[-1])
        for layer in self.hidden:
            hidden = self.dropout(layer(hidden))
        return stretched(self.head(hidden).flatten(0, 1) + self.skip(x))


def stretched(output: Tensor) -> Tensor:
    """Linear near zero and exponential far from it, so that effects on a spike multiply."""
    return _STRETCH * torch.sinh((output / _STRETCH).clamp(-5, 5))
