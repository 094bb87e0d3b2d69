"""Preconditioned conjugate gradients, for systems too large to form."""

from collections.abc import Callable

import numpy as np

from tamcli.data.arrays import Array

Operator = Callable[[Array], Array]


def conjugate_gradients(
    apply: Operator, precondition: Operator, right: Array, tolerance: float, steps: int
) -> tuple[Array, bool]:
    """x with apply(x) = right, for each column of (n, k) alone, and whether all were solved within `steps`."""
    solution, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual)
    size = _dots(residual, direction)
    enough = tolerance**2 * size
    for _ in range(steps):
        if not (unsolved := size > enough).any():
            break
        image = apply(direction)
        length = size / np.where(unsolved, _dots(direction, image), np.inf)
        solution += length * direction
        residual -= length * image
        gradient = precondition(residual)
        size, before = _dots(residual, gradient), size
        direction = gradient + size / np.where(unsolved, before, np.inf) * direction
    return solution, bool((size <= enough).all())


def _dots(one: Array, other: Array) -> Array:
    return np.einsum("ij,ij->j", one, other)
