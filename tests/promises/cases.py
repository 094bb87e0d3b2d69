"""The specs and data on which the promises are tested. Every registered model and layer is a case by that fact."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from tamcli.models.registry import MODELS
from tamcli.stack.registry import LAYERS

FORMULA = (
    "y ~ s(temperature, k=4) + c(event) + l(wind) + l(mean(wind, 3)) + l(last(price)) + l(lag(y, 1d)) + l(mean(y, 6))"
    " + l(seasonal(y, 1d, 2)) + f(time_of_day, m=1, cyclic=True) + l(size)"
)
OWN = {"shop=b": "y ~ l(temperature) + l(mean(y, 4)) | time_of_day"}
MODEL_SETTINGS = {
    "tam": {"formula": FORMULA},
    "external": {"column": "vendor"},
    "neural": {"formula": FORMULA + " + n(temperature, last(y), n_neurons=8)", "batches": 40, "rounds": 1},
    "dense": {"hidden": [16], "batches": 60, "batch_size": 64},
    "tft": {"hidden": 8, "heads": 2, "batches": 12, "batch_size": 16, "members": 1},
}
"""What a kind needs besides its name, or takes to be quick."""
LAYER_SETTINGS = {
    "reconcile": {"spec": {"hierarchy": [["shop"]]}},
}
TWO_MODELS = {"tam": MODEL_SETTINGS["tam"], "naive": {"kind": "naive"}}
DEEP_STACK = [
    {"kind": "kalman", "of": "tam", "formula": "residual ~ s(effect(temperature), k=2) + lag(residual, 2d) + forecast"},
    {"kind": "adaptive", "formula": "y ~ ewm(residual, 2)", "add_base_effects": True, "update_every": 3, "by": []},
    {"kind": "opera", "name": "inner", "of": ["naive", "kalman"], "algorithm": "ewa", "by": "time_of_day"},
    {"kind": "opera", "loss": "pinball"},
    {"kind": "kalman", "process_noise_var": 0.01},
]
VARIANTS = {
    "pooled": {"models": {"tam": {"formula": FORMULA, "pool": "full", "loss": "huber", "halflife": "20d"}}},
    "pooled in part": {"models": {"tam": {"formula": "log1p(y) ~ last(y) + s(wind) | step", "pool": "partial"}}},
    "pooled counts": {"models": {"tam": {"formula": FORMULA, "pool": "full", "family": "poisson"}}},
    "pooled quantiles": {"models": {"tam": {"formula": "y ~ last(y) + event", "pool": "partial", "loss": "pinball"}}},
    "gamma in a window": {"models": {"tam": {"formula": "y ~ temperature", "family": "gamma", "window": "20d"}}},
    "grouped": {"formula": "log1p(y) ~ te(l(temperature), c(event)) + l(last(y)) + l(max(price, 4)) | step"},
    "daily origins after a gap": {"formula": "y ~ l(last(y)) + l(temperature) | time_of_day", "every": "1d", "gap": 1},
    "random bases": {"formula": "y ~ rbf(temperature, last(y), 8) + n(wind, 8) + t(wind, 3, split_strategy=quantile)"},
    "other effects": {"formula": "y ~ offset(vendor) + pid(y) + phys(wind, k=4, D1=1) + lt(temperature, 2) + p(size)"},
    "joint": {"hierarchy": [["shop"]], "models": {"tam": {"formula": FORMULA, "joint": True, "formulas": OWN}}},
    "joint, pooled": {
        "hierarchy": [["shop"]],
        "models": {"tam": {"formula": FORMULA, "joint": True, "pool": "partial"}},
    },
    "spaced learning": {"formula": "y ~ l(last(y)) + l(temperature)", "warmup": 120},
    "deep stack": {"models": TWO_MODELS, "stack": DEEP_STACK},
    "deep stack, daily": {"models": TWO_MODELS, "stack": DEEP_STACK, "every": "1d"},
    "in blocks, deep stack": {"models": TWO_MODELS, "stack": DEEP_STACK},
    "in blocks, pooled": {"models": {"tam": {"formula": FORMULA, "pool": "partial"}}},
}
"""More cases: each overrides keys of the spec."""

SCHEMA = {
    "time": "time",
    "target": "y",
    "series": ["shop"],
    "inputs": {
        "temperature": "known-future",
        "event": "known-future",
        "vendor": "known-future",
        "wind": {"kind": "known-future", "issued": "wind_forecast"},
        "price": {"kind": "observed-past", "delay": 2},
        "size": "static",
    },
}
STEP = timedelta(hours=6)
FIRST = datetime(2024, 1, 1)
LENGTH = 240
TRAINED = 199
"""Steps are numbered from FIRST; this one, like every fourth, ends a day."""


def all_cases():
    cases = {f"model {kind}": {"models": {kind: {"kind": kind, **MODEL_SETTINGS.get(kind, {})}}} for kind in MODELS}
    for kind, layer in LAYERS.items():
        settings = dict(LAYER_SETTINGS.get(kind, {}))
        base = {"models": TWO_MODELS} if layer.mixes else {"formula": FORMULA}
        cases[f"layer {kind}"] = base | settings.pop("spec", {}) | {"stack": [{"kind": kind, **settings}]}
    return {name: {"schema": SCHEMA, "horizon": 4, **case} for name, case in (cases | VARIANTS).items()}


def at(step):
    return FIRST + step * STEP


def make_series(shop, seed, first=0, last=LENGTH - 1, scale=1.0, holes=True):
    rng = np.random.default_rng(seed)
    steps = np.arange(first, last + 1)
    n = len(steps)
    temperature, wind, price = rng.normal(10, 4, n), rng.gamma(3, 2, n), rng.normal(50, 5, n)
    event = rng.choice(["none", "fair", "match"], n, p=[0.7, 0.15, 0.15])
    signal = 40 + 6 * np.sin(steps * np.pi / 2) + np.abs(temperature - 10) + 5 * (event == "fair") + 0.4 * wind
    y = scale * (signal + np.cumsum(rng.normal(0, 0.3, n)) + rng.normal(0, 1, n))
    frame = pl.DataFrame(
        {
            "shop": shop,
            "time": [at(int(step)) for step in steps],
            "y": y,
            "temperature": temperature,
            "event": event,
            "vendor": scale * (signal + rng.normal(1, 2, n)),
            "wind": wind,
            "wind_forecast": wind + rng.normal(0, 1, n),
            "price": price,
            "size": scale,
        }
    )
    if not holes:
        return frame
    # Some targets and prices are missing, and some early rows are absent.
    blanks = {name: pl.when(pl.Series(rng.random(n) > 0.04)).then(name) for name in ("y", "price")}
    return frame.with_columns(**blanks).filter((steps > TRAINED - 20) | (rng.random(n) > 0.02))


def make_data(seed):
    return pl.concat(
        [
            make_series("a", seed),
            make_series("b", seed + 100, 37, scale=30.0),
            make_series("c", seed + 200, 90, scale=0.2),
        ]
    )
