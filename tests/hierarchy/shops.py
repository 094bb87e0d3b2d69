"""A small crossed hierarchy, and its summing matrix by plain loops."""

import numpy as np
import polars as pl

KEYS = ["state", "zone", "kind"]
CHAINS = [["state", "zone"], ["kind"]]
LEAVES = [(state, zone, kind) for state, zone in (("a", "a1"), ("a", "a2"), ("b", "b1")) for kind in ("x", "y")]


def make_frame(length=90, seed=0, level=50.0):
    rng = np.random.default_rng(seed)
    common = rng.normal(0, 2, length)
    frames = []
    for i, leaf in enumerate(LEAVES):
        x = rng.normal(size=length)
        y = level + 3 * i + (i - 2) * x + common + rng.normal(0, 1 + i / 2, length)
        frames.append(pl.DataFrame(dict(zip(KEYS, leaf, strict=True)) | {"t": np.arange(length), "x": x, "y": y}))
    return pl.concat(frames)


def make_spec(schema=None, **keys):
    schema = {"time": "t", "target": "y", "series": KEYS, "inputs": {"x": "known-future"}} | (schema or {})
    model = {} if "models" in keys else {"formula": "y ~ l(x) + l(mean(y, 3))"}
    return {"schema": schema, "horizon": 2, "hierarchy": CHAINS} | model | keys


def is_leaf(keys):
    return None not in keys


def summing_matrix(nodes):
    leaves = [node for node in nodes if is_leaf(node)]
    return np.array(
        [[all(key in (None, own) for key, own in zip(node, leaf, strict=True)) for leaf in leaves] for node in nodes],
        float,
    )


def assert_coherent(forecast):
    assert (None, None, None) in forecast.select(KEYS).rows()
    for rows in forecast.partition_by("origin", "t"):
        nodes, values = rows.select(KEYS).rows(), rows["forecast"].to_numpy()
        leaves = values[[is_leaf(node) for node in nodes]]
        np.testing.assert_allclose(values, summing_matrix(nodes) @ leaves, rtol=1e-12, atol=1e-12)
