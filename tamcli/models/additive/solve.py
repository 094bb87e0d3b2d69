"""θ = (ΦᵀΛ²Φ + T·P)⁻¹ ΦᵀΛ²Y for every cell, with any λ that is not given chosen by REML."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tamcli.data.arrays import Array, run_starts
from tamcli.effects.namespace import to_numpy
from tamcli.models.additive.algebra import posterior, residual_squares, solution, system
from tamcli.models.additive.design import Penalty
from tamcli.models.additive.normal import Normal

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
    counts: Array
    """(cells,) T."""
    inflation: Array
    """(cells,) the residuals' long-run variance over their plain one; 1 where it was not judged."""
    root: Callable[[], Array]
    """Works out (cells, p, p) L, where LLᵀ is the coefficients' covariance."""


def solve(
    penalty: Penalty, normal: Normal, owner: Array, strength: Array | None = None, steps: int = REML_STEPS
) -> Solution:
    """Consecutive cells with one `owner`, the groups of a series, share their λ. It overwrites `normal`.

    `strength` is where the `steps` of REML start. They are taken only if there is a `run_gram`.
    """
    gram, inflation = penalty.rotated(normal.gram), np.ones(len(owner))
    if strength is None:
        strength = _light(penalty, normal, owner)
    if normal.run_gram is not None and steps:
        rotated = Normal(gram, penalty.rotated(normal.run_gram), normal.counts)
        strength, inflation = _reml(penalty, rotated, owner, strength, steps)
    ridge = ridge_of(penalty, gram, normal.counts, strength)
    beta = solution(gram, ridge)
    variance = residual_squares(gram, beta) / to_numpy(gram[:, 0, 0])
    root = partial(_root, penalty, gram, ridge, variance)
    return Solution(penalty.unrotated(beta), variance, strength, normal.counts, inflation, root)


def _root(penalty: Penalty, gram: Array, ridge: Array, variance: Array) -> Array:
    root = np.linalg.inv(np.linalg.cholesky(to_numpy(system(gram, ridge)))).mT * np.sqrt(variance)[:, None, None]
    for columns, vectors in penalty.rotations:
        root[:, columns] = vectors @ root[:, columns]
    root[:, penalty.fixed] = 0
    return root


def _light(penalty: Penalty, normal: Normal, owner: Array) -> Array:
    """(cells, blocks) each λ as given, or else one row's worth; for departures, which are mostly small, a cell's."""
    counts, chosen = normal.counts, np.isnan(penalty.strength)
    if not chosen.any():
        return np.tile(penalty.strength, (len(counts), 1))
    member = np.eye(len(chosen))[penalty.block]
    typical = np.maximum(member.sum(0), 1) / np.maximum(penalty.diagonal @ member, 1e-300) * chosen
    mass, rows, cells = (_shared(owner, one) for one in (to_numpy(normal.gram[:, 0, 0]), counts, np.ones(len(counts))))
    worth = mass / cells if penalty.of_departures else mass / rows * cells / rows
    return np.where(chosen, typical * worth[:, None], penalty.strength)


def _shared(owner: Array, values: Array) -> Array:
    """For each cell, the sum over those of its owner."""
    starts = run_starts(owner)
    return np.repeat(np.add.reduceat(values, starts), np.diff(starts, append=len(owner)), axis=0)


def _reml(penalty: Penalty, normal: Normal, owner: Array, strength: Array, steps: int) -> tuple[Array, Array]:
    """MacKay's fixed point of the restricted likelihood: λ = σ²·(the block's degrees of freedom) / (T·βᵀSβ).

    Forecast errors are correlated, so T rows say less than T independent ones would. σ² is therefore the long-run
    variance, judged from sums of consecutive residuals, wherever that is the larger.
    """
    gram, counts, rows = normal.gram, normal.counts, _rows(penalty, normal.counts)
    shared = partial(_shared, owner)
    member = np.eye(len(penalty.strength))[penalty.block]
    chosen = np.isnan(penalty.strength)
    mass, total, squares = (to_numpy(gram[:, i, j]) for i, j in ((0, 0), (0, -1), (-1, -1)))
    total_variance = np.maximum(squares - total**2 / mass, 0) / counts
    mean_weight = (shared(mass) / shared(counts))[:, None]
    for _ in range(steps):
        ridge = ridge_of(penalty, gram, counts, strength)
        beta, inverse_diagonal, absorbed = posterior(gram, ridge, normal.run_gram)
        freedom = np.clip(1 - ridge * inverse_diagonal, 0, 1)
        edf = np.minimum(freedom.sum(1), counts)
        squares = residual_squares(gram, beta)
        # With nearly as many parameters as rows the residuals flatter the fit, so lean on the target's own variance.
        doubt = 4 * (edf / counts) ** 4
        variance = (squares + doubt * total_variance) / (counts - edf + doubt + 1e-300) + 1e-300
        run_squares = residual_squares(normal.run_gram, beta)
        # A smooth fit takes most from the slow part of the noise, so the sums have fewer degrees of freedom left.
        left = np.maximum(shared(counts - absorbed), shared(counts) / 10)
        inflation = np.maximum(1, shared(run_squares / variance) / left)
        roughness = (penalty.diagonal * beta**2 * (rows / (inflation * variance))[:, None]) @ member
        update = shared(freedom @ member + 1e-9) / np.maximum(shared(roughness), 1e-30)
        strength = np.where(chosen, np.clip(update / mean_weight, *LAMBDA_RANGE) * mean_weight, strength)
    return strength, inflation


def ridge_of(penalty: Penalty, gram: Array, counts: Array, strength: Array) -> Array:
    """(cells, p) the diagonal of T·P, and the jitter."""
    jitter = JITTER * to_numpy(gram.diagonal(0, 1, 2))[:, :-1].max(1, keepdims=True)
    ridge = _rows(penalty, counts)[:, None] * strength[:, penalty.block] * penalty.diagonal
    ridge[:, 1:] += jitter
    return ridge


def _rows(penalty: Penalty, counts: Array) -> Array:
    return np.ones(len(counts)) if penalty.of_departures else counts
