"""Batched linear algebra on (cells, p + 1, p + 1) Gram matrices, which stay on their device; all else is numpy's."""

from collections.abc import Callable

import numpy as np

from tamcli.data.arrays import Array, batches
from tamcli.effects.namespace import like, namespace, to_numpy
from tamcli.runtime.threads import jobs, thread_map

SIDE_BY_SIDE = 32


def solution(gram: Array, ridge: Array) -> Array:
    """(cells, p) β."""
    solve = namespace(gram).linalg.solve
    return _by_cells(lambda some: to_numpy(solve(system(gram[some], ridge[some]), gram[some, :-1, -1:]))[..., 0], gram)


def posterior(gram: Array, ridge: Array, run_gram: Array) -> tuple[Array, Array, Array]:
    """With A the system: (cells, p) β, (cells, p) the diagonal of A⁻¹, and (cells,) the trace of A⁻¹·run_gram."""

    def together(some: slice) -> Array:
        xp, inverse = namespace(gram), _inverse(system(gram[some], ridge[some]))
        trace = xp.einsum("cij,cij->c", inverse, run_gram[some, :-1, :-1])
        beta = (inverse @ gram[some, :-1, -1:])[..., 0]
        return to_numpy(xp.concat([beta, inverse.diagonal(0, 1, 2), trace[:, None]], axis=1))

    result, width = _by_cells(together, gram), ridge.shape[1]
    return result[:, :width], result[:, width:-1], result[:, -1]


def residual_squares(gram: Array, beta: Array) -> Array:
    extended = like(np.concatenate([beta, -np.ones((len(beta), 1))], axis=1), gram)
    return np.maximum(to_numpy(((gram @ extended[..., None])[..., 0] * extended).sum(1)), 0)


def system(gram: Array, ridge: Array) -> Array:
    matrices = namespace(gram).asarray(gram[:, :-1, :-1], copy=True).reshape(len(gram), -1)
    matrices[:, :: ridge.shape[1] + 1] += like(ridge, gram)
    return matrices.reshape(len(gram), ridge.shape[1], -1)


def _inverse(matrices: Array) -> Array:
    """Of positive definite matrices, through Cholesky's factor: several times as fast as a general inverse."""
    xp = namespace(matrices)
    try:
        root = _lower_inverse(xp.linalg.cholesky(matrices))
    except (np.linalg.LinAlgError, RuntimeError):  # Rounding can outweigh the jitter; torch raises the latter.
        return xp.linalg.inv(matrices)
    return root.mT @ root


def _lower_inverse(lower: Array) -> Array:
    """In place, by halves, so that nearly all the work is matrix products."""
    if (size := lower.shape[-1]) == 1:
        lower **= -1
        return lower
    half = size // 2
    if size == 2 * half and size <= 2 * SIDE_BY_SIDE:
        # Small halves go together, so that the calls grow with the depth and not with the size.
        both = _lower_inverse(namespace(lower).stack([lower[..., :half, :half], lower[..., half:, half:]]))
        lower[..., :half, :half], lower[..., half:, half:] = both[0], both[1]
    else:
        half = 1 << ((size - 1).bit_length() - 1)
        _lower_inverse(lower[..., :half, :half]), _lower_inverse(lower[..., half:, half:])
    lower[..., half:, :half] = -(lower[..., half:, half:] @ lower[..., half:, :half]) @ lower[..., :half, :half]
    return lower


def _by_cells(work: Callable[[slice], Array], gram: Array) -> Array:
    """`work` on slices of the cells, in threads where there is enough of it. A lone slice has BLAS's own threads."""
    if namespace(gram) is not np:
        return work(slice(None))
    costs = np.full(len(gram), gram.shape[1] ** 2)
    return np.concatenate(thread_map(work, batches(costs, np.clip(costs.sum() / jobs(), 100_000, 2_000_000))))
