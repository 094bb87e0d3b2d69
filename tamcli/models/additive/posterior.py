"""What the kept Gram matrices say of each effect: its uncertainty, degrees of freedom, penalty and share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tamcli.data.arrays import Array, Arrays, lookup
from tamcli.models.additive.algebra import residual_squares, system
from tamcli.models.additive.design import Design, Penalty
from tamcli.models.additive.ranged import cell_penalty
from tamcli.models.additive.solve import ridge_of


@dataclass(frozen=True)
class Posterior:
    """Of the C cells whose Gram matrices the model file keeps."""

    design: Design
    cells: Array
    gram: Array
    coefficients: Array
    penalty: Penalty
    strength: Array
    counts: Array
    inflation: Array

    @classmethod
    def restore(cls, design: Design, learnt: Arrays) -> Self:
        cells, lower = learnt["detail/cells"], np.tri(design.width + 1, dtype=bool)
        gram, row = np.empty((len(cells), *lower.shape)), lookup(learnt["cells"], cells)
        gram[:, lower] = gram.mT[:, lower] = learnt["detail/gram"]
        penalty = cell_penalty(design, learnt["low"][row], learnt["high"][row])
        details = (learnt[f"detail/{name}"] for name in ("strength", "counts", "inflation"))
        return cls(design, cells, gram, learnt["coefficients"][row, 0], penalty, *details)

    @property
    def means(self) -> Array:
        """(C, p) of the columns."""
        return self.gram[:, 0, :-1] / self.gram[:, 0, :1]

    @property
    def freedom(self) -> Array:
        """(C, effects) effective degrees of freedom."""
        return self._by_effect(self._solved[1])

    @property
    def penalties(self) -> Array:
        """(C, effects) log₁₀ λ, which is what `ap` would say; NaN for an effect without a penalty."""
        # Eigenvalues ascend, so an effect's last column is penalised by S itself and not as part of its null space.
        strength = self.strength[:, [self.penalty.block[columns][-1] for columns in self.design.columns]]
        return np.log10(np.where(strength > 0, strength, np.nan))

    @property
    def shares(self) -> Array:
        """(C, effects) each term's covariance with the target, over the target's variance. They add up to R²."""
        centred = self.gram[:, -1] - self.gram[:, 0] * self.gram[:, 0, -1:] / self.gram[:, 0, :1]
        variance = np.where(centred[:, -1:] > 0, centred[:, -1:], np.nan)
        return self._by_effect(self.coefficients * centred[:, :-1]) / variance

    def covariance(self, columns: slice) -> Array:
        """(C, width, width) of an effect's coefficients: the Bayesian one, widened for autocorrelated residuals."""
        inverse, _, variance = self._solved
        own = inverse[:, columns, columns] * (columns.start not in self.penalty.fixed)
        for rotated, vectors in self.penalty.rotations:
            own = vectors @ own @ vectors.mT if rotated == columns else own
        return own * (variance * self.inflation)[:, None, None]

    @cached_property
    def _solved(self) -> tuple[Array, Array, Array]:
        """In the penalty's eigenbasis: the system's inverse, each column's degrees of freedom, and σ²."""
        gram = self.penalty.rotated(self.gram.copy())
        ridge = ridge_of(self.penalty, gram, self.counts, self.strength)
        inverse = np.linalg.inv(system(gram, ridge))
        freedom = np.clip(1 - ridge * inverse.diagonal(0, 1, 2), 0, 1)
        squares = residual_squares(gram, np.linalg.solve(system(gram, ridge), gram[:, :-1, -1:])[..., 0])
        return inverse, freedom, squares / np.maximum(self.counts - freedom.sum(1), 1)

    def _by_effect(self, values: Array) -> Array:
        return np.add.reduceat(values, [columns.start for columns in self.design.columns], axis=1)
