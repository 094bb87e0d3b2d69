"""Penalties that are stated in an input's own units, and so differ with each cell's range."""

from dataclasses import replace

import numpy as np

from tamcli.data.arrays import Array
from tamcli.models.additive.design import Design, Penalty, spectrum


def cell_penalty(design: Design, low: Array, high: Array) -> Penalty:
    """`design.penalty` for cells with these (cells, variables) ranges."""
    penalty = design.penalty
    ranges = {variable: (low[:, i, None], high[:, i, None]) for i, variable in enumerate(design.formula.inputs)}
    for effect, own, columns in zip(design.formula.effects, design.learnt, design.columns, strict=True):
        if not effect.has_units:
            continue
        weights, vectors = spectrum(effect.cell_penalty(own, ranges))
        diagonal, block = np.broadcast_to(penalty.diagonal, (len(low), design.width)).copy(), penalty.block.copy()
        own_block = block[columns][-1]
        if effect.ap is None:
            # A chosen λ has no units to keep, and would otherwise have to span as many powers of ten as they do.
            weights = np.where(block[columns] == own_block, weights / (weights.mean(1, keepdims=True) + 1e-300), 1)
        else:
            block[columns] = own_block
        diagonal[:, columns] = weights
        rotations = [(some, vectors if some == columns else shared) for some, shared in penalty.rotations]
        penalty = replace(penalty, rotations=rotations, diagonal=diagonal, block=block)
    return penalty
