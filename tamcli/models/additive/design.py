"""A formula's columns Φ and its penalty P, once the effects have seen the data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tamcli.data.arrays import Array, Arrays, nested, starts_of, within
from tamcli.effects.formula import Formula
from tamcli.effects.inputs import Chunk, Survey
from tamcli.effects.namespace import like


@dataclass(frozen=True)
class Penalty:
    """P in its eigenbasis, where it is diagonal: so strong penalties solve accurately, and choosing them is cheap."""

    rotations: list[tuple[slice, Array]]
    """The columns of each effect whose S is not diagonal, and its eigenvectors, which may be each cell's own."""
    diagonal: Array
    """(p,) or (C, p): each column's penalty before its λ."""
    block: Array
    """(p,) which λ each column takes. Block 0 is the unpenalised columns."""
    strength: Array
    """(blocks,) each λ, or NaN where it is to be chosen from the data."""
    fixed: list[int]
    """The offsets' columns. `rotated` takes them from the target, and `unrotated` gives them the coefficient 1."""
    of_departures: bool = False
    """Whether the target is a shared model's residual: offsets are then out of it already, and P is not scaled by T."""

    def rotated(self, matrices: Array) -> Array:
        """UᵀAU for each of (C, p + 1, p + 1), in place."""
        for column in self.fixed:
            if not self.of_departures:
                matrices[:, -1] -= matrices[:, column]
                matrices[:, :, -1] -= matrices[:, :, column]
            matrices[:, column] = matrices[:, :, column] = 0
        for columns, own in self.rotations:
            vectors = like(own, matrices)
            matrices[:, columns] = vectors.mT @ matrices[:, columns]
            matrices[:, :, columns] = matrices[:, :, columns] @ vectors
        return matrices

    def unrotated(self, coefficients: Array) -> Array:
        """Uβ for each of (C, p), in place."""
        for columns, vectors in self.rotations:
            coefficients[:, columns] = (coefficients[:, None, columns] @ vectors.mT)[:, 0]
        coefficients[:, self.fixed] = not self.of_departures
        return coefficients


@dataclass(frozen=True)
class Design:
    formula: Formula
    learnt: list[Arrays]

    @classmethod
    def learn(cls, formula: Formula, survey: Survey) -> Self:
        survey = replace(survey, groups=formula.groups)
        return cls(formula, [effect.learn(survey) for effect in formula.effects])

    @classmethod
    def restore(cls, formula: Formula, arrays: Arrays) -> Self:
        return cls(formula, [within(arrays, f"effect{i}") for i in range(len(formula.effects))])

    def arrays(self) -> Arrays:
        return nested({f"effect{i}": own for i, own in enumerate(self.learnt)})

    @cached_property
    def widths(self) -> list[int]:
        return [effect.width(own) for effect, own in zip(self.formula.effects, self.learnt, strict=True)]

    @cached_property
    def columns(self) -> list[slice]:
        """Each effect's columns; column 0 is the intercept."""
        starts = (starts_of(self.widths) + 1).astype(int).tolist()
        return [slice(start, start + width) for start, width in zip(starts, self.widths, strict=False)]

    @property
    def width(self) -> int:
        return 1 + sum(self.widths)

    def fill(self, chunk: Chunk, out: Array) -> None:
        """Write Φᵀ into the first `width` rows of the contiguous `out`."""
        out[0] = 1
        for effect, own, columns in zip(self.formula.effects, self.learnt, self.columns, strict=True):
            effect.fill(own, chunk, out[columns])

    @cached_property
    def penalty(self) -> Penalty:
        rotations, diagonal, block, strength = [], np.zeros(self.width), np.zeros(self.width, np.int64), [0.0]
        for effect, own, columns in zip(self.formula.effects, self.learnt, self.columns, strict=True):
            weights = effect.penalty(own)
            if weights.ndim == 2:
                weights, vectors = spectrum(weights)
                rotations.append((columns, vectors))
            free = weights == 0
            diagonal[columns] = weights
            block[columns] = np.where(free, 0, len(strength))
            strength.append(0.0 if effect.fixed else np.nan if effect.ap is None else 10.0**effect.ap)
            if np.isnan(strength[-1]) and free.any():
                # What S leaves free, such as a spline's straight line, gets a λ of its own (Marra and Wood, 2011),
                # so that an effect which the data cannot support vanishes.
                diagonal[columns][free] = 1
                block[columns][free] = len(strength)
                strength.append(np.nan)
        fixed = [some.start for effect, some in zip(self.formula.effects, self.columns, strict=True) if effect.fixed]
        return Penalty(rotations, diagonal, block, np.array(strength), fixed)


def spectrum(penalty: Array) -> tuple[Array, Array]:
    """The ascending eigenvalues of S, or of each of several, with those lost in rounding as 0; and the eigenvectors."""
    weights, vectors = np.linalg.eigh(penalty)
    weights[weights < 1e-14 * weights.shape[-1] * weights[..., -1:]] = 0
    return weights, vectors
