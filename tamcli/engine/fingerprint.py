"""Short hashes that say which spec, data and model a result came from."""

import json
from hashlib import sha256
from typing import Any
from zlib import crc32

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.data.blocks import Blocks
from tamcli.data.keys import as_text, number_series
from tamcli.data.panel import Panel


def fingerprint(values: Any, arrays: Arrays | None = None) -> str:
    digest = sha256(json.dumps(values, sort_keys=True).encode())
    for name, array in sorted((arrays or {}).items()):
        digest.update(f"{name}{np.shape(array)}{np.asarray(array).dtype.str}".encode())
        digest.update(np.ravel(array).view(np.uint8).data)
    return digest.hexdigest()[:16]


def _digests(panel: Panel) -> Array:
    """(S,) a hash of each series' values, which owes nothing to the others in its block."""
    age = (panel.times - np.repeat(panel.first, panel.lengths)).view(np.uint64)
    weights, digests = _mixed(age + np.uint64(1)) | np.uint64(1), np.zeros(panel.count, np.uint64)
    coded = {column: name for name in panel.levels for column in (name, panel.schema.inputs[name].issued)}
    for name, values in sorted((panel.columns | panel.statics).items()):
        if name in coded:
            table = np.array([*(crc32(level.encode()) for level in panel.levels[coded[name]]), np.nan])
            values = table[np.nan_to_num(values, nan=-1).astype(np.int64)]
        # NaN has many bit patterns.
        bits = _mixed(np.where(np.isnan(values), np.inf, values).view(np.uint64))
        own = bits if name in panel.statics else np.add.reduceat(bits * weights, panel.starts[:-1])
        digests = _mixed(digests + own)
    return digests


def data_fingerprint(data: Blocks) -> str:
    """Of the values that the schema names: the file's format, its row order and other columns do not count."""
    keys, digests = as_text(data.keys), list(data.map("Fingerprinting", _digests))
    order = np.argsort(number_series(keys, np.arange(data.count))[1])
    arrays = {"first": data.first[order], "last": data.last[order], "values": np.concatenate(digests)[order]}
    return fingerprint([[column.gather(order).to_list() for column in keys], str(data.grid.frequency)], arrays)


def _mixed(values: Array) -> Array:
    values = (values ^ (values >> 32)) * np.uint64(0x9E3779B97F4A7C15)
    return values ^ (values >> 29)
