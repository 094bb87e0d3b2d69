"""`adaptive`: an additive model refitted on a sliding window of each stream's newest rows."""

from typing import Literal

import numpy as np
from pydantic import Field

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.linear import Linear
from tamcli.formula.variables import Given
from tamcli.models.additive.design import Design
from tamcli.stack.correction import Correction, Learner
from tamcli.stack.formula import FORECAST, LayerFormula
from tamcli.stack.pieces import in_pieces

RIDGES = (1.0, 20.0)
"""In rows: the penalties that compete where `ap` is not given."""
JITTER = 1e-11


class Adaptive(Correction):
    kind: Literal["adaptive"] = "adaptive"
    add_base_effects: bool = False
    window: int = Field(60, ge=1, le=100_000)
    update_every: int = Field(1, ge=1, le=100_000)

    def builds_on_base(self, formula: LayerFormula) -> bool:
        """A model of the target that can reproduce the base is the same model of its error, but shrinks towards it."""
        lines = [
            effect.inputs[0] for effect in formula.formula.effects if isinstance(effect, Linear) and effect.ap is None
        ]
        return formula.on_residual or Given(FORECAST) in lines or (self.add_base_effects and formula.has_parts)

    def prepare(self, formula: LayerFormula, learnt: Arrays) -> Arrays:
        """`penalty` is λS, to be multiplied by the rows in the window; `ridges` is what each candidate adds to that."""
        design, width = Design.restore(formula.formula, learnt), int(learnt["width"])
        penalty, ridge = np.zeros((width, width)), np.eye(width)
        for effect, own, columns in zip(formula.formula.effects, design.learnt, design.columns, strict=True):
            rough = effect.penalty(own)
            rough = rough if rough.ndim == 2 else np.diag(rough)
            if effect.ap is None:
                # The identity holds what S leaves free, such as a spline's straight line.
                ridge[columns, columns] = 0.8 * rough / max(rough.diagonal().mean(), 1e-300) + 0.2 * np.eye(len(rough))
            else:
                penalty[columns, columns], ridge[columns, columns] = 10.0**effect.ap * rough, 0
        chosen = ridge[1:].any()
        ridge[0, 0] = chosen and self.builds_on_base(formula)
        ridges = np.multiply.outer(RIDGES if chosen else [0.0], ridge)
        return {
            "candidates": np.array(len(ridges)),
            "penalty": penalty,
            "ridges": ridges,
            "enough": np.array(1 if ridge[0, 0] else min(self.window, width + 1)),
        }

    def blank(self, learnt: Arrays) -> Arrays:
        """A ring of rows, each its regressors and then its target. It also holds those that await the next refit."""
        rows = np.zeros((self.window + self.update_every - 1, int(learnt["width"]) + 1))
        return {"rows": rows, "count": np.zeros((), np.int64)}

    def learner(self, learnt: Arrays, state: Arrays) -> Learner:
        ring, count, every = state["rows"], state["count"], self.update_every
        slots, width = ring.shape[1], ring.shape[2] - 1
        # The fits follow from the state, so they are only cached, and only made when a forecast needs them.
        fits, fitted_at = np.zeros((len(ring), len(learnt["ridges"]), width)), np.zeros(len(ring), np.int64)

        streams = np.arange(len(ring))

        def learn(own: Array, x: Array, y: Array) -> None:
            ring[streams[own], count[own] % slots] = np.concatenate([x, y[:, None]], axis=1)
            count[own] += 1

        def coefficients(own: Array) -> Array:
            due = count[own] // every * every != fitted_at[own]
            if due.any():
                stale = own if isinstance(own, slice) and due.all() else np.unique(streams[own][due])
                seen, rows = count[stale], ring[stale]
                fitted_at[stale] = seen // every * every
                if every > 1:
                    age = (seen[:, None] - 1 - np.arange(slots)) % slots - (seen % every)[:, None]
                    rows = rows * ((age >= 0) & (age < self.window))[..., None]
                size = rows[0].size + learnt["ridges"].size
                fits[stale] = np.concatenate(in_pieces(lambda some: _solve(rows[some], learnt), len(rows), size))
            return fits[own]

        return Learner(coefficients, learn, lambda own: fitted_at[own] >= learnt["enough"])


def _solve(rows: Array, learnt: Arrays) -> Array:
    """(n, F, width) θ = (ΦᵀΦ + T·P + ridge)⁻¹ ΦᵀY from (n, slots, width + 1) rows, of which the unused are 0."""
    gram = rows[..., :-1].transpose(0, 2, 1) @ rows
    system = (gram[..., :-1] + gram[:, :1, :1] * learnt["penalty"])[:, None] + learnt["ridges"]
    diagonal = np.einsum("nfpp->nfp", system)[..., 1:]
    diagonal += JITTER * (diagonal + gram[:, :1, :1])
    return np.linalg.solve(system, gram[:, None, :, -1:])[..., 0]
