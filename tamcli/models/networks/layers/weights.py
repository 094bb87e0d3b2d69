"""A network's weights: their first values, and checkpoints by name."""

import torch
from torch import nn

from tamcli.data.arrays import Arrays
from tamcli.errors import ModelFileError
from tamcli.models.networks.layers.gating import Dropout

_OUTPUT_LAYERS = ("head.", "skip.")
"""These start at zero, so that an untrained network forecasts the recent level and not noise."""


def is_matrix(name: str) -> bool:
    """Whether a weight multiplies its input, unlike a bias or a gain. Only these are decayed."""
    return name.rpartition(".")[2].startswith(("weight", "table"))


def initialise(network: nn.Module, seed: int) -> None:
    """Glorot-uniform weights and zero biases. The seed also drives dropout; torch's global generator is not used."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, weight in network.named_parameters():
            if not is_matrix(name) or name.startswith(_OUTPUT_LAYERS):
                weight.fill_(1.0 if name.endswith("gain") else 0.0)
                continue
            # An embedding is a layer with one input.
            fans = 1 + weight.shape[-1] if name.endswith("table") else weight.shape[-2] + weight.shape[-1]
            weight.uniform_(-((6 / fans) ** 0.5), (6 / fans) ** 0.5, generator=generator)
    for module in network.modules():
        if isinstance(module, Dropout):
            module.generator = generator


def checkpoint(network: nn.Module) -> Arrays:
    return {name: weight.detach().cpu().numpy().copy() for name, weight in network.named_parameters()}


def restore(network: nn.Module, stored: Arrays) -> None:
    """Load a checkpoint, or refuse it whole."""
    wanted = {name: tuple(weight.shape) for name, weight in network.named_parameters()}
    faults = [f"{name} has no place in the network" for name in stored if name not in wanted]
    for name, shape in wanted.items():
        if name not in stored:
            faults.append(f"{name} is missing")
        elif stored[name].shape != shape:
            faults.append(f"{name} has the shape {stored[name].shape}, not {shape}")
    if faults:
        raise ModelFileError(
            f"The stored weights do not fit the network: {'; '.join(faults[:5])}. Fit the model again."
        )
    for name, weight in network.named_parameters():
        weight.detach().copy_(torch.tensor(stored[name]))
