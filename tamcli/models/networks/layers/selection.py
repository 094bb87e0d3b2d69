"""Variable selection: embed each variable, pass it through its own GRN, and mix them by learnt weights.

This equals the plain equations, at a fraction of the cost. An embedding is affine in its value, so the GRNs' first
layers are applied to the embedding table, not to the data. A variable's own GRN sees nothing but its value, so it runs
once for each distinct value of a batch: overlapping windows, categories and rounded readings all share that work.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tamcli.data.arrays import Array, starts_of
from tamcli.models.networks.layers.dense import Dense, ShapeError
from tamcli.models.networks.layers.gating import GRN, GatedSkip, elu

UNKNOWN, FIRST, SLOPE = 0, 1, 2
"""A number's rows in the table: missing, intercept and slope. A category has UNKNOWN, then its levels from FIRST."""

_LARGEST_TILE = 256


class VariableSelection(nn.Module):
    def __init__(self, levels: Sequence[int], width: int, dropout: float = 0.0, *, context: bool = False) -> None:
        """`levels` has each category's number of levels, and 0 for each number."""
        super().__init__()
        count, sizes = len(levels), np.array([FIRST + (size or 2) for size in levels])
        self.is_number = np.array(levels) == 0
        # Every variable's rows of the table, padded to one length so that one product serves them all.
        self.rows = starts_of(sizes)[:-1, None] + np.minimum(np.arange(max(SLOPE + 1, *sizes)), sizes[:, None] - 1)
        self.table = nn.Parameter(torch.empty(int(sizes.sum()), width))
        self.each = GRN(width, dropout, copies=count)
        self.first = Dense(count * width, width)
        self.context = Dense(width, width, bias=False) if context else None
        self.skip = Dense(count * width, count, bias=False)
        self.gate = GatedSkip(width, count, dropout)

    def forward(self, values: Array, context: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The mix (batch, time, width) and the weights (batch, time, variables).

        `values` is float32 (batch, time, variables): numbers and level codes, NaN where missing or unseen.
        """
        count = len(self.is_number)
        if values.ndim != 3 or values.shape[-1] != count:
            raise ShapeError(f"Variable selection takes (batch, time, {count}), but was given {values.shape}.")
        table = functional.embedding(self._tensor(self.rows), self.table)
        weights = self._weights(values, table, context)
        tiles, owners, places = distinct_tiles(values.reshape(-1, count))
        outputs = self._own_outputs(tiles, owners, table)
        shares = weights.reshape(-1, count).to(outputs.dtype)
        mixed = functional.embedding_bag(self._tensor(places), outputs, mode="sum", per_sample_weights=shares)
        return mixed.view(*values.shape[:2], -1), weights

    def _weights(self, values: Array, table: Tensor, context: Tensor | None) -> Tensor:
        count, _, width = table.shape
        folded = table @ torch.cat([self.first.weight, self.skip.weight], 1).view(count, width, -1)
        rows, numbers = self._encode(values.reshape(-1, count), np.arange(count))
        summed = functional.embedding_bag(rows, folded.flatten(0, 1), mode="sum")
        summed = summed.addmm_(numbers, folded[:, SLOPE]).view(*values.shape[:2], -1)
        hidden, skipped = torch.split(summed, [width, count], -1)
        assert self.first.bias is not None
        shift = self.first.bias if self.context is None else self.first.bias + self.context(context)
        scores: Tensor = self.gate(skipped, elu(hidden + shift))
        # A softmax over a short last axis is not vectorised.
        return scores.mT.softmax(-2).mT

    def _own_outputs(self, tiles: Array, owners: Array, table: Tensor) -> Tensor:
        """Each tile's values through its owner's GRN, as (tiles × tile size, width)."""
        rows, numbers = self._encode(tiles, owners[:, None])
        copy = self._tensor(owners)

        def look_up(intercepts: Tensor, slopes: Tensor) -> Tensor:
            found = functional.embedding(rows, intercepts.flatten(0, 1))
            return found.addcmul_(numbers[..., None], slopes[:, SLOPE, None].index_select(0, copy))

        folded = table @ self.each.first.weight
        assert self.each.first.bias is not None
        hidden = elu(look_up(folded + self.each.first.bias, folded))
        outputs: Tensor = self.each.gate(look_up(table, table), hidden, copy)
        return outputs.flatten(0, 1)

    def _encode(self, values: Array, variable: Array) -> tuple[Tensor, Tensor]:
        """Each value's row in the padded table, and the multiple of its variable's slope to add."""
        known, is_number = ~np.isnan(values), self.is_number[variable]
        values = np.where(known, values, 0)
        row = (values * ~is_number).astype(np.int64) + known + variable * self.rows.shape[1]
        return self._tensor(row), self._tensor(values * is_number).to(self.table.dtype)

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.table.device)


def distinct_tiles(values: Array) -> tuple[Array, Array, Array]:
    """Pack each column's distinct values into equal tiles, so that one batched product serves every column.

    Returns the tiles, the column that owns each, and the place of each of `values` among the flattened tiles.
    """
    length, count = values.shape
    # One plain sort of value and position together is several times faster than an argsort.
    keys = np.ascontiguousarray(values.T).view(np.int32).astype(np.int64) << 32 | np.arange(length)
    keys.sort()
    bits = (keys >> 32).astype(np.int32)
    is_new = np.ones(bits.shape, bool)
    is_new[:, 1:] = bits[:, 1:] != bits[:, :-1]
    rank = is_new.cumsum(1)
    size = int(np.clip(rank[:, -1].mean() // 64 * 16, 32, _LARGEST_TILE))
    needed = -(-rank[:, -1] // size)
    place = rank + (size * starts_of(needed)[:-1, None] - 1)
    tiles, places = np.zeros(size * needed.sum(), np.int32), np.empty(length * count, np.int64)
    tiles[place] = bits
    places[(keys & 0xFFFFFFFF) * count + np.arange(count)[:, None]] = place
    return tiles.view(np.float32).reshape(-1, size), np.repeat(np.arange(count), needed), places.reshape(length, count)
