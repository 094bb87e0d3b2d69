"""The dense layer."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tamcli.errors import UsageError, did_you_mean

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda x: x,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "silu": functional.silu,
    "mish": functional.mish,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "softmax": lambda x: x.softmax(-1),
    "cos": torch.cos,
}
_ONEDNN_WORTH = 2**20  # Multiplications below which oneDNN's set-up costs more than it saves.


class ShapeError(UsageError):
    """An array that a layer could only take by broadcasting it."""


class Dense(nn.Module):
    """activation(x·W + b) over the last axis. With `copies`, that many independent layers, along x's first axis."""

    def __init__(
        self, inputs: int, units: int, activation: str = "linear", *, bias: bool = True, copies: int | None = None
    ) -> None:
        super().__init__()
        if activation not in ACTIVATIONS:
            raise UsageError(f"'{activation}' is not an activation. {did_you_mean(activation, ACTIVATIONS)}")
        self.activation = activation
        self.weight = nn.Parameter(torch.empty(*([copies] if copies else []), inputs, units))
        self.bias = nn.Parameter(torch.zeros(*([copies, 1] if copies else []), units)) if bias else None

    def forward(self, x: Tensor, copy: Tensor | None = None) -> Tensor:
        """(…, inputs) to (…, units). `copy` says which copy serves each entry of the first axis, if not its own."""
        weight, bias = pick(self.weight, copy), None if self.bias is None else pick(self.bias, copy)
        *copies, inputs, units = weight.shape
        if x.ndim < 2 + len(copies) or x.shape[-1] != inputs or list(x.shape[: len(copies)]) != copies:
            wanted = ", ".join(map(str, [*copies, "rows", "…", inputs]))
            raise ShapeError(f"A dense layer takes the shape ({wanted}), but was given {tuple(x.shape)}.")
        product = _affine(x.flatten(len(copies), -2), weight, bias)
        return ACTIVATIONS[self.activation](product.view(*x.shape[:-1], units))


def pick(parameter: Tensor, copy: Tensor | None) -> Tensor:
    return parameter if copy is None else parameter.index_select(0, copy)


def _affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if weight.ndim == 2 and _suits_onednn(x, weight):
        product: Tensor = _OneDnn.apply(x, weight, bias)  # type: ignore[no-untyped-call]
        return product
    if bias is None:
        return x @ weight
    return torch.addmm(bias, x, weight) if weight.ndim == 2 else torch.baddbmm(bias, x, weight)


class _OneDnn(torch.autograd.Function):
    """oneDNN multiplies twice as fast as torch's default on AMD processors, but torch gives it no gradients."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor | None]:
        (x, weight), (needs_x, _, needs_bias) = context.saved_tensors, context.needs_input_grad
        gradient = gradient.contiguous()
        of_x = _product(gradient, weight.T) if needs_x else None
        return of_x, _product(x.T, gradient), gradient.sum(0) if needs_bias else None


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    weight = weight if weight.is_contiguous() or weight.T.is_contiguous() else weight.contiguous()
    product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight.T, bias, "none", [], "")
    return product


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return (
        x.is_cpu
        and x.dtype == torch.float32
        and len(x) * weight.numel() > _ONEDNN_WORTH
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )
