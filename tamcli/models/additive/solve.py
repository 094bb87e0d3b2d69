"""θ = (ΦᵀΛ²Φ + T·P)⁻¹ ΦᵀΛ²Y for every cell, with any λ that is not given chosen by REML."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array, batches, run_starts
from tamcli.models.additive.design import Penalty
from tamcli.models.additive.normal import Normal
from tamcli.runtime.threads import jobs, thread_map

JITTER = 1e-12
"""Of the largest diagonal entry: it settles directions that neither the data nor the penalty decides."""
REML_STEPS = 8
"""A fixed count, so that the result is a smooth function of the data and owes nothing to other series."""
LAMBDA_RANGE = (1e-12, 1e6)


@dataclass(frozen=True)
class Solution:
    coefficients: Array
    """(cells, p)"""
    variance: Array
    """(cells,) the weighted mean squared residual."""
    strength: Array
    """(cells, blocks) each λ."""


def solve(penalty: Penalty, normal: Normal, owner: Array) -> Solution:
    """Consecutive cells with one `owner`, the groups of a series, share their λ. It overwrites `normal`."""
    gram = penalty.rotated(normal.gram)
    strength = np.tile(penalty.strength, (len(gram), 1))
    if normal.run_gram is not None:
        strength = _reml(penalty, Normal(gram, penalty.rotated(normal.run_gram), normal.counts), owner)
    ridge = _ridge(penalty, normal, strength)
    beta = _by_cells(lambda some: np.linalg.solve(_system(gram[some], ridge[some]), gram[some, :-1, -1:])[..., 0], gram)
    variance = _residual_squares(gram, beta) / gram[:, 0, 0]
    return Solution(penalty.unrotated(beta), variance, strength)


def _reml(penalty: Penalty, normal: Normal, owner: Array) -> Array:
    """MacKay's fixed point of the restricted likelihood: λ = σ²·(the block's degrees of freedom) / (T·βᵀSβ).

    Forecast errors are correlated, so T rows say less than T independent ones would. σ² is therefore the long-run
    variance, judged from sums of consecutive residuals, wherever that is the larger.
    """
    gram, counts = normal.gram, normal.counts
    starts = run_starts(owner)
    sizes = np.diff(starts, append=len(owner))

    def shared(values: Array) -> Array:
        return np.repeat(np.add.reduceat(values, starts), sizes, axis=0)

    member = np.eye(len(penalty.strength))[penalty.block]
    chosen = np.isnan(penalty.strength)
    mean_weight = shared(gram[:, 0, 0])[:, None] / shared(counts)[:, None]
    typical = (np.maximum(member.sum(0), 1) / np.maximum(penalty.diagonal @ member, 1e-300)) * chosen
    strength = np.where(
        chosen, mean_weight * typical / (shared(counts) / shared(np.ones(len(counts))))[:, None], penalty.strength
    )
    total_variance = _residual_squares(gram, gram[:, -1, :-1] * (np.arange(len(member)) == 0) / gram[:, 0, :1]) / counts
    for _ in range(REML_STEPS):
        ridge = _ridge(penalty, normal, strength)
        beta, inverse_diagonal = _posterior(gram, ridge)
        freedom = np.clip(1 - ridge * inverse_diagonal, 0, 1)
        edf = np.minimum(freedom.sum(1), counts)
        squares = _residual_squares(gram, beta)
        # With nearly as many parameters as rows the residuals flatter the fit, so lean on the target's own variance.
        doubt = 4 * (edf / counts) ** 4
        variance = (squares + doubt * total_variance) / (counts - edf + doubt) + 1e-300
        run_squares = _residual_squares(normal.run_gram, beta)
        inflation = np.maximum(1, shared(run_squares / variance) / (shared(squares / variance) + 1e-9))
        roughness = (penalty.diagonal * beta**2 * (counts / (inflation * variance))[:, None]) @ member
        update = shared(freedom @ member + 1e-9) / np.maximum(shared(roughness), 1e-30)
        strength = np.where(chosen, np.clip(update / mean_weight, *LAMBDA_RANGE) * mean_weight, strength)
    return strength


def _ridge(penalty: Penalty, normal: Normal, strength: Array) -> Array:
    """(cells, p) the diagonal of T·P, and the jitter."""
    jitter = JITTER * np.diagonal(normal.gram, axis1=1, axis2=2)[:, :-1].max(1, keepdims=True)
    ridge = normal.counts[:, None] * strength[:, penalty.block] * penalty.diagonal + jitter
    ridge[:, 0] = 0
    return ridge


def _system(gram: Array, ridge: Array) -> Array:
    system = gram[:, :-1, :-1].copy()
    system.reshape(len(system), -1)[:, :: ridge.shape[1] + 1] += ridge
    return system


def _posterior(gram: Array, ridge: Array) -> tuple[Array, Array]:
    """(cells, p) each: β, and the diagonal of the system's inverse."""

    def both(some: slice) -> Array:
        inverse = np.linalg.inv(_system(gram[some], ridge[some]))
        return np.stack([(inverse @ gram[some, :-1, -1:])[..., 0], np.diagonal(inverse, axis1=1, axis2=2)], axis=1)

    result = _by_cells(both, gram)
    return result[:, 0], result[:, 1]


def _residual_squares(gram: Array, beta: Array) -> Array:
    extended = np.concatenate([beta, -np.ones((len(beta), 1))], axis=1)
    return np.maximum(((gram @ extended[..., None])[..., 0] * extended).sum(1), 0)


def _by_cells(work: Callable[[slice], Array], gram: Array) -> Array:
    """`work` on slices of the cells, in threads where there is enough of it."""
    costs = np.full(len(gram), gram.shape[1] ** 2)
    return np.concatenate(thread_map(work, batches(costs, np.clip(costs.sum() / jobs(), 100_000, 2_000_000))))
