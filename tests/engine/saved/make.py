"""Saves a model in today's format, with its data and forecast. Run it once for each new format, and keep the old.

python -m tests.engine.saved.make
"""

from pathlib import Path

import polars as pl

import tamcli
from tamcli.engine.modelfile import FORMAT
from tamcli.models import registry
from tests.promises.cases import DEEP_STACK, MODEL_SETTINGS, SCHEMA, TRAINED, VARIANTS, at, make_data

FORMULAS = {name.replace(" ", "_"): VARIANTS[name]["formula"] for name in ("random bases", "other effects")}
MODELS = {
    **{kind: {"kind": kind, **MODEL_SETTINGS.get(kind, {})} for kind in registry.MODELS},
    **FORMULAS,
    "wavelet": "y ~ w(temperature, n_scales=2, n_locations=4)",
    "joint": {"formula": "y ~ temperature + last(y)", "joint": True},
    "quantiles": VARIANTS["pooled quantiles"]["models"]["tam"],
    "counts": VARIANTS["pooled counts"]["models"]["tam"],
}
SPEC = {
    "schema": SCHEMA | {"inputs": SCHEMA["inputs"] | {"vendor": {"kind": "known-future", "aggregate": "sum"}}},
    "horizon": 4,
    "hierarchy": [["shop"]],
    "models": MODELS,
    "stack": [*DEEP_STACK[:-1], "reconcile", {"kind": "conformal", "window": 30}],
}

if __name__ == "__main__":
    folder = Path(__file__).parent / f"format{FORMAT}"
    folder.mkdir()
    data = make_data(0).with_columns(y=pl.when(pl.col("time") <= at(TRAINED + 12)).then("y"))
    model = tamcli.update(tamcli.fit(SPEC, data, until=at(TRAINED)), data.filter(pl.col("time") <= at(TRAINED + 6)))
    tamcli.save_model(model, folder / "model.tam")
    data.write_parquet(folder / "data.parquet")
    tamcli.predict(model, data).write_csv(folder / "forecast.csv")
