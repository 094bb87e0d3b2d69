"""Interpretable multi-head attention: heads share their values, so their mean weight says what was read."""

import torch
from torch import Tensor, nn

from tamcli.models.networks.layers.dense import Dense


class InterpretableAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.size = heads, width // heads
        self.query = Dense(width, width)
        self.key_and_value = Dense(width, width + self.size)
        self.output = Dense(self.size, width)

    def forward(self, asking: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Attend from the last steps of each window to themselves and all before: nothing reads the earlier outputs.

        `asking` is (windows, steps, width); `memory` is `key_and_value` of the whole windows, (windows, time, …).
        Returns the output, shaped like `asking`, and the weights (windows, steps, time).
        """
        (windows, steps, width), time = asking.shape, memory.shape[1]
        keys, values = torch.split(memory, [width, self.size], -1)
        keys = keys.reshape(windows, time, self.heads, self.size).transpose(1, 2).flatten(0, 1)
        queries = self.query(asking).view(windows, steps, self.heads, self.size).transpose(1, 2).flatten(0, 1)
        later = queries.new_full((steps, time), -torch.inf).triu(time - steps + 1)
        scores = torch.baddbmm(later, queries, keys.mT, alpha=self.size**-0.5)
        weights = scores.softmax(-1).view(windows, self.heads, steps, time).sum(1) / self.heads
        return self.output(weights @ values), weights
