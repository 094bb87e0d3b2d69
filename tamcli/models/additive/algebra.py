"""Batched linear algebra on (cells, p + 1, p + 1) Gram matrices, which stay on their device; all else is numpy's."""

from collections.abc import Callable

import numpy as np

from tamcli.data.arrays import Array, batches
from tamcli.effects.namespace import like, namespace, to_numpy
from tamcli.runtime.threads import jobs, thread_map


def solution(gram: Array, ridge: Array) -> Array:
    """(cells, p) β."""
    solve = namespace(gram).linalg.solve
    return _by_cells(lambda some: to_numpy(solve(system(gram[some], ridge[some]), gram[some, :-1, -1:]))[..., 0], gram)


def posterior(gram: Array, ridge: Array) -> tuple[Array, Array]:
    """(cells, p) each: β, and the diagonal of the system's inverse."""

    def both(some: slice) -> Array:
        inverse = namespace(gram).linalg.inv(system(gram[some], ridge[some]))
        beta = (inverse @ gram[some, :-1, -1:])[..., 0]
        return np.stack([to_numpy(beta), to_numpy(inverse.diagonal(0, 1, 2))], axis=1)

    result = _by_cells(both, gram)
    return result[:, 0], result[:, 1]


def residual_squares(gram: Array, beta: Array) -> Array:
    extended = like(np.concatenate([beta, -np.ones((len(beta), 1))], axis=1), gram)
    return np.maximum(to_numpy(((gram @ extended[..., None])[..., 0] * extended).sum(1)), 0)


def system(gram: Array, ridge: Array) -> Array:
    matrices = namespace(gram).asarray(gram[:, :-1, :-1], copy=True).reshape(len(gram), -1)
    matrices[:, :: ridge.shape[1] + 1] += like(ridge, gram)
    return matrices.reshape(len(gram), ridge.shape[1], -1)


def _by_cells(work: Callable[[slice], Array], gram: Array) -> Array:
    """`work` on slices of the cells, in threads where there is enough of it. A lone slice has BLAS's own threads."""
    if namespace(gram) is not np:
        return work(slice(None))
    costs = np.full(len(gram), gram.shape[1] ** 2)
    return np.concatenate(thread_map(work, batches(costs, np.clip(costs.sum() / jobs(), 100_000, 2_000_000))))
