"""One code for two kinds of array: numpy's on the CPU, and torch's on any device."""

from typing import Any

import numpy as np

from tamcli.data.arrays import Array


def namespace(array: Array) -> Any:
    """The module whose functions suit this array. Only a tensor, which has loaded torch already, imports anything."""
    if isinstance(array, np.ndarray | np.generic):
        return np
    import array_api_compat.torch

    return array_api_compat.torch


def like(values: Array, model: Array) -> Array:
    """A numpy array as the same kind of array as `model`, on its device. It keeps its own dtype."""
    xp = namespace(model)
    return values if xp is np else xp.asarray(np.array(values), device=model.device)


def empty(shape: tuple[int, ...], model: Array) -> Array:
    """With the kind, dtype and device of `model`."""
    return namespace(model).empty(shape, dtype=model.dtype, device=model.device)


def to_numpy(array: Array) -> Array:
    return array if namespace(array) is np else array.cpu().numpy()
