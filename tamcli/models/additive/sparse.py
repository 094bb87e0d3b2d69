"""Gram matrices for effects whose many columns take few distinct rows, such as trees and long lists of levels.

Such columns are table·E, where E marks each row's code. E·Eᵀ and E·Φᵀ are sums by code, which cost one addition a row.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from tamcli.data.arrays import Array
from tamcli.effects.inputs import Chunk
from tamcli.models.additive.cells import Cells
from tamcli.models.additive.design import Design

ROWS_PER_CODE = 4
"""In cells shorter than this for each code, expanding the sums costs more than it saves."""


@dataclass(frozen=True)
class Sparse:
    design: Design
    dense: Design
    """The other effects, whose columns are built in full."""
    coded: list[int]
    """Which of the design's effects are not."""
    tables: list[tuple[slice, Array]]
    """Each table's columns in the design, and the table."""

    @classmethod
    def split(cls, design: Design, cells: Cells) -> Self:
        effects, coded, tables = design.formula.effects, [], []
        for i, (effect, own, columns) in enumerate(zip(effects, design.learnt, design.columns, strict=True)):
            found, start = effect.tables(own), columns.start
            if found and cells.counts.mean() >= ROWS_PER_CODE * max(table.shape[1] for table in found):
                coded.append(i)
                for table in found:
                    tables.append((slice(start, start := start + len(table)), table))
        kept = [i for i in range(len(effects)) if i not in coded]
        formula = replace(design.formula, effects=tuple(effects[i] for i in kept))
        return cls(design, replace(design, formula=formula, learnt=[design.learnt[i] for i in kept]), coded, tables)

    @property
    def row_values(self) -> int:
        """The numbers held for each row of a chunk, with room for the target and for the sums over runs."""
        return self.dense.width + 1 + 2 * len(self.tables) + 10 * bool(self.tables)

    def grams(self, chunk: Chunk, stacks: list[Array], run: int | None) -> list[Array]:
        """Each (C, p + 1, p + 1), from the dense effects' weighted [Φ Y]ᵀ, (C, q + 1, R), and its sums over runs."""
        if not self.coded:
            return [stack @ stack.mT for stack in stacks]
        effects, learnt = self.design.formula.effects, self.design.learnt
        # The intercept's column holds each row's Λ, which is 0 in the padding.
        root = stacks[0][:, 0]
        codes = np.concatenate([effects[i].codes(learnt[i], chunk) for i in self.coded]).reshape(-1, *root.shape)
        grams = [self._gram(codes, stacks[0])]
        if run:
            count, _, runs = stacks[1].shape
            sums = np.empty((count, self.design.width + 1, runs))
            sums[:, self._dense_columns] = stacks[1]
            number = np.arange(root.shape[1]) // run
            for (columns, table), code in zip(self.tables, codes, strict=True):
                sums[:, columns] = table @ _sums(code * runs + number, root, table.shape[1], runs)
            grams.append(sums @ sums.mT)
        return grams

    def _gram(self, codes: Array, stack: Array) -> Array:
        size, dense = self.design.width + 1, self._dense_columns
        weighted = stack * stack[:, :1]
        gram = np.empty((len(stack), size, size))
        gram[:, dense[:, None], dense] = stack @ stack.mT
        parts = [(columns, table, code) for (columns, table), code in zip(self.tables, codes, strict=True)]
        for columns, table, code in parts:
            sums = np.concatenate([_sums(code, row, table.shape[1], 1) for row in weighted.swapaxes(0, 1)], axis=2)
            gram[:, columns, dense] = table @ sums
            gram[:, dense, columns] = gram[:, columns, dense].mT
            gram[:, columns, columns] = (table * sums[..., :1].mT) @ table.T
        for (columns, table, code), (others, other, its_code) in combinations(parts, 2):
            sums = _sums(code * other.shape[1] + its_code, weighted[:, 0], table.shape[1], other.shape[1])
            gram[:, columns, others] = table @ sums @ other.T
            gram[:, others, columns] = gram[:, columns, others].mT
        return gram

    @property
    def _dense_columns(self) -> Array:
        positions = np.arange(self.design.width + 1)
        return np.delete(positions, np.concatenate([positions[columns] for columns, _ in self.tables]))


def _sums(codes: Array, values: Array, height: int, width: int) -> Array:
    """(C, height, width): in each cell, the sum of the (C, R) values that have each code."""
    count, size = len(codes), height * width
    places = codes if count == 1 else codes + size * np.arange(count)[:, None]
    return np.bincount(places.ravel(), values.ravel(), count * size).reshape(count, height, width)
