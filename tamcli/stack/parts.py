"""How a forecast's parts pass through the layers, so that they still add up to it."""

from collections.abc import Sequence

import numpy as np

from tamcli.data.arrays import Array
from tamcli.stack.base import Outline, Reading


def mixed_names(reads: Sequence[Outline]) -> list[str]:
    """The experts' parts, those of one name merged. An expert without any is one part, under its own name."""
    return list(dict.fromkeys(name for read in reads for name in _names(read)))


def mixed_parts(reads: Sequence[Reading], weights: Array) -> Array | None:
    """(n, parts) under the (n, K) weights; None unless every expert that has parts was asked for them."""
    shares = [_parts(read) for read in reads]
    if any(own is None for own in shares):
        return None
    names = mixed_names([read.outline for read in reads])
    parts = np.zeros((len(weights), len(names)))
    for read, own, weight in zip(reads, shares, weights.T, strict=True):
        parts[:, [names.index(name) for name in _names(read.outline)]] += own * weight[:, None]
    return parts


def corrected_names(base: Outline, layer: str) -> list[str]:
    """The base's parts, then the correction under the layer's name."""
    return [*_names(base), layer]


def corrected_parts(base: Reading, correction: Array) -> Array | None:
    own = _parts(base)
    return None if own is None else np.column_stack([own, correction])


def _names(read: Outline) -> Sequence[str]:
    return read.part_names or [read.name]


def _parts(read: Reading) -> Array | None:
    return read.forecast.parts if read.outline.part_names else read.forecast.point[:, None]
