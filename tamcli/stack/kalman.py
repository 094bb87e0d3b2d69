"""`kalman`: the coefficients of the correction follow a random walk."""

from typing import Literal

import numpy as np
from pydantic import Field

from tamcli.data.arrays import Array, Arrays
from tamcli.formula.scope import Scope
from tamcli.stack.correction import Correction, Learner
from tamcli.stack.formula import LayerFormula
from tamcli.stack.pieces import in_pieces
from tamcli.stack.residuals import RESIDUAL

FILTERS = ((1e-5, 0.01), (1e-3, 0.03), (3e-2, 0.1))
"""The process variance and the starting variance of each filter that runs when the process variance is not given."""


class Kalman(Correction):
    """Variances are in units of the base's mean squared error in the warm-up, so they suit data of any scale."""

    kind: Literal["kalman"] = "kalman"
    add_base_effects: bool = True
    process_noise_var: float | None = Field(None, ge=0, le=1e100)
    observation_noise_var: float = Field(1.0, ge=1e-100, le=1e100)

    def default_formula(self, scope: Scope) -> str:
        return super().default_formula(scope) if self.process_noise_var is None else f"{RESIDUAL} ~ 1"

    def prepare(self, formula: LayerFormula, learnt: Arrays) -> Arrays:
        """A filter depends only on its variances over the observation's, so the state keeps those ratios."""
        if self.process_noise_var is None:
            drift, doubt = np.array(FILTERS).T / self.observation_noise_var
        else:
            drift, doubt = np.array([[self.process_noise_var / self.observation_noise_var], [1.0]])
        return {"candidates": np.array(len(drift)), "drift": np.minimum(drift, 1e6), "doubt": np.minimum(doubt, 1e6)}

    def blank(self, learnt: Arrays) -> Arrays:
        """Each filter's covariance, with its mean as one more row: the same product and update then serve both."""
        width = int(learnt["width"])
        return {"belief": learnt["doubt"][:, None, None] * np.eye(width + 1, width)}

    def learner(self, learnt: Arrays, state: Arrays) -> Learner:
        beliefs = state["belief"]
        drift = learnt["drift"][:, None, None] * np.eye(*beliefs.shape[2:])

        def learn(own: Array, x: Array, y: Array) -> None:
            belief = beliefs[own]
            in_pieces(lambda some: _update(belief[some], x[some], y[some], drift), len(y), drift.size)
            beliefs[own] = belief

        return Learner(lambda own: beliefs[own, :, -1], learn)


def _update(belief: Array, x: Array, y: Array, drift: Array) -> None:
    """Of (n, F, width + 1, width) beliefs, in place."""
    step = np.matvec(belief, x[:, None])
    step[..., -1] -= y[:, None]
    # Sharing the innovation's variance between both factors keeps the covariance exactly symmetric.
    step /= np.sqrt(1 + np.abs(np.vecdot(step[..., :-1], x[:, None])))[..., None]
    belief -= np.einsum("nfp,nfq->nfpq", step, step[..., :-1])
    belief += drift
