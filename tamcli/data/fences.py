"""Series in blocks: ranges of their keys, each small enough to work on at once."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, run_starts
from tamcli.data.keys import as_text
from tamcli.data.schema import Schema

BLOCK_VALUES = 10_000_000
"""The usual size of a block, as `sizes` counts it. Up to half as much again is not split."""
VALUES_PER_STEP = 48
"""What a step of the horizon costs a series, in a walk and in the layers' states."""


def row_values(schema: Schema) -> int:
    """The target, the inputs, a key and a time."""
    return len(schema.value_columns) + 3


def sizes(schema: Schema, lengths: Array, steps: int) -> Array:
    """(S,) how much each series gives to hold and to work on."""
    return lengths * row_values(schema) + steps * VALUES_PER_STEP


def block_count(values: Array | int) -> Array:
    return np.maximum(1, np.round(np.divide(values, BLOCK_VALUES))).astype(np.int64)


@dataclass(frozen=True)
class Fences:
    """Where one range of keys ends and the next begins. Keys compare by their text, so any file's fall alike."""

    numeric: list[bool]
    """Which of the keys compare as numbers first."""
    heads: list[list[str]]
    """The least keys of each range but the first."""

    @classmethod
    def around(cls, keys: pl.DataFrame) -> Self:
        """One range for all."""
        return cls([dtype.is_numeric() for dtype in keys.dtypes], [])

    def locate(self, keys: pl.DataFrame) -> Array:
        """The range that each row of keys is in."""
        count = len(self.heads)
        if not count:
            return np.zeros(keys.height if keys.width else 1, np.int64)
        heads = pl.DataFrame(self.heads, dict.fromkeys(keys.columns, pl.String), orient="row")
        order = self._order(pl.concat([heads, as_text(keys)]))
        found = np.empty(len(order), np.int64)
        found[order] = np.cumsum(order < count)
        return found[count:]

    def split(self, keys: pl.DataFrame, values: Array) -> Self:
        """The fences of even blocks of these distinct keys, with these sizes. None lies across one of ours."""
        if len(values) == 1 or not (self.heads or block_count(values.sum()) > 1):
            return replace(self, heads=[])
        text = as_text(keys)
        order = self._order(text)
        own, values = self.locate(keys)[order], values[order]
        totals = np.bincount(own, values)
        before = np.cumsum(values) - values - (np.cumsum(totals) - totals)[own]
        part = before * block_count(totals)[own] // totals[own]
        return replace(self, heads=list(map(list, text[order[run_starts(own, part)[1:]]].rows())))

    def _order(self, text: pl.DataFrame) -> Array:
        ranks = [
            rank
            for column, is_number in zip(text, self.numeric, strict=True)
            for rank in [column.cast(pl.Float64, strict=False)] * is_number + [column]
        ]
        frame = pl.DataFrame({str(place): rank for place, rank in enumerate(ranks)})
        return frame.select(pl.arg_sort_by(frame.columns, maintain_order=True)).to_series().to_numpy()
