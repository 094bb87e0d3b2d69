"""Gated skips and the gated residual network (GRN) of Lim et al., Temporal Fusion Transformers."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tamcli.models.networks.layers.dense import Dense, pick

EPSILON = 1e-6


class _Elu(torch.autograd.Function):
    """Twice as fast as torch's own on a CPU, where only exp2 is well vectorised; its slope comes for free."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        slope = x.clamp(-30, 0).mul_(math.log2(math.e)).exp2_()
        context.save_for_backward(slope)
        return (slope - 1).clamp_(min=x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        slope: Tensor = context.saved_tensors[0]
        return gradient * slope


elu: Callable[[Tensor], Tensor] = _Elu.apply


class Dropout(nn.Module):
    """Drops a unit for a whole sequence, as Gal and Ghahramani do: a mask for each step costs as much as a layer."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.generator = torch.Generator()

    def forward(self, x: Tensor) -> Tensor:
        """x is (…, time, units)."""
        if not (self.training and self.rate):
            return x
        kept = torch.rand(*x.shape[:-2], 1, x.shape[-1], generator=self.generator) >= self.rate
        return x * (kept.to(x) / (1 - self.rate))


class GatedSkip(nn.Module):
    """LayerNorm(a + GLU(x)), with the GLU's value and gate from one product."""

    def __init__(self, inputs: int, units: int, dropout: float = 0.0, copies: int | None = None) -> None:
        super().__init__()
        shape = (copies, 1, units) if copies else (units,)
        self.dropout = Dropout(dropout)
        self.glu = Dense(inputs, 2 * units, copies=copies)
        self.gain = nn.Parameter(torch.ones(shape))
        self.bias = nn.Parameter(torch.zeros(shape))

    def forward(self, a: Tensor, x: Tensor, copy: Tensor | None = None) -> Tensor:
        total = a + functional.glu(self.glu(self.dropout(x), copy))
        if self.gain.ndim == 1:
            return functional.layer_norm(total, total.shape[-1:], self.gain, self.bias, EPSILON)
        normal = functional.layer_norm(total, total.shape[-1:], eps=EPSILON)
        return torch.addcmul(pick(self.bias, copy), normal, pick(self.gain, copy))


class GRN(nn.Module):
    """LayerNorm(a + GLU(ELU(W₁a + b₁ + W₂c)))."""

    def __init__(self, width: int, dropout: float = 0.0, *, context: bool = False, copies: int | None = None) -> None:
        super().__init__()
        self.first = Dense(width, width, copies=copies)
        self.context = Dense(width, width, bias=False) if context else None
        self.gate = GatedSkip(width, width, dropout, copies)

    def forward(self, a: Tensor, c: Tensor | None = None) -> Tensor:
        """a is (batch, time, width), and c is (batch, 1, width)."""
        hidden = self.first(a) if self.context is None else self.first(a) + self.context(c)
        output: Tensor = self.gate(a, elu(hidden))
        return output
