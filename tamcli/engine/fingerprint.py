"""Short hashes that say which spec, data and model a result came from."""

import json
from dataclasses import astuple
from hashlib import sha256
from typing import Any

import numpy as np

from tamcli.data.arrays import Arrays
from tamcli.data.keys import as_text
from tamcli.data.panel import Panel
from tamcli.engine.model import FittedModel


def fingerprint(values: Any, arrays: Arrays | None = None) -> str:
    digest = sha256(json.dumps(values, sort_keys=True).encode())
    for name, array in sorted((arrays or {}).items()):
        digest.update(f"{name}{np.shape(array)}{np.asarray(array).dtype.str}".encode())
        digest.update(np.ravel(array).view(np.uint8).data)
    return digest.hexdigest()[:16]


def data_fingerprint(panel: Panel) -> str:
    """Of the values that the schema names: the file's format, its row order and other columns do not count."""
    described = [as_text(panel.keys).to_dict(as_series=False), panel.levels, str(panel.grid.frequency)]
    # NaN has many bit patterns.
    columns = {
        f"={name}": np.nan_to_num(values, nan=np.inf) for name, values in (panel.columns | panel.statics).items()
    }
    return fingerprint(described, columns | {"first": panel.first, "lengths": panel.lengths})


def model_fingerprint(model: FittedModel, spec: dict[str, Any] | None = None) -> str:
    """`spec` is the spec as a model file holds it, which may lack keys that later versions have."""
    described = [spec or model.spec.to_dict(), astuple(model.grid), model.keys.to_dict(as_series=False), model.levels]
    return fingerprint(described, model.arrays())
