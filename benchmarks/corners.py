"""Every verb, in Python and as a command, with every model and layer, on generated data of awkward shapes.

Each cell is seconds, from a file on disk. A command's include starting Python; a verb's include no import. The model is
fitted two horizons before the end, so `predict`, `update`, `backtest` and `explain` have those to go through.
Networks train for 100 batches, so that what is timed is everything around their training.
"""

import argparse
import logging
import sys
import tempfile
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from harness import best_of, dispatch, in_process, print_header, print_row, run


@dataclass(frozen=True)
class Shape:
    series: int
    length: int
    frequency: str
    horizon: int
    every: str | None = None

    def small(self):
        """About a fiftieth of the rows."""
        series = max(1, self.series // 50)
        return replace(self, series=series, length=self.length * self.series // (50 * series))

    @property
    def times(self):
        steps = pl.int_range(self.length + self.horizon, eager=True) * int(self.frequency.rstrip("dmo"))
        offsets = steps.cast(pl.String) + self.frequency.lstrip("0123456789")
        return pl.repeat(datetime(2001, 1, 1), len(steps), eager=True).dt.offset_by(offsets).alias("time")


DAILY = Shape(2_000, 500, "1d", 14)
SHAPES = {
    "plain": DAILY,
    "long": Shape(1, 1_000_000, "10m", 144, "1d"),
    "short": Shape(100_000, 24, "1mo", 3),
    "text": DAILY,
    "unsorted": DAILY,
    "ragged": DAILY,
    "csv": DAILY,
    "every-step": Shape(10, 100_000, "15m", 96),
    "far": Shape(500, 2_000, "1d", 365),
}
FORMULA = "y ~ s(x) + f(day_of_year, m=2, cyclic=True) + l(last(y)) + l(mean(y, 12))"
TAM, BRIEF = {"formula": FORMULA}, {"batches": 100}
HIERARCHY = {"hierarchy": [["region", "shop"]]}
MODELS = {
    "naive": {"kind": "naive"},
    "ets": {"kind": "ets"},
    "external": {"kind": "external", "column": "vendor"},
    "tam": TAM,
    "pooled": TAM | {"pool": "full"},
    "partial": TAM | {"pool": "partial"},
    "poisson": TAM | {"family": "poisson"},
    "huber": TAM | {"loss": "huber"},
    "pinball": TAM | {"loss": "pinball"},
    "neural": {"kind": "neural", "formula": FORMULA + " + n(x, last(y), n_neurons=8)"} | BRIEF,
    "dense": {"kind": "dense"} | BRIEF,
    "tft": {"kind": "tft"} | BRIEF,
}
ENTRIES = {name: {"models": {"m": model}} for name, model in MODELS.items()} | {
    "kalman": TAM | {"stack": ["kalman"]},
    "adaptive": TAM | {"stack": ["adaptive"]},
    "opera": {"models": {"tam": TAM, "naive": MODELS["naive"]}, "stack": ["opera"]},
    "conformal": TAM | {"stack": ["conformal"]},
    "reconcile": TAM | HIERARCHY,
    "joint": {"models": {"m": TAM | {"joint": True}}} | HIERARCHY,
}
VERBS = ["schema-check", "fit", "predict", "update", "backtest", "explain"]
AUTHORING = ["init", "search"]


def write_data(name, shape, folder):
    rng, times = np.random.default_rng(0), shape.times
    size, step = (shape.series, len(times)), np.arange(len(times))
    x = rng.normal(size=size)
    mean = np.exp(rng.normal(3, 0.7, (shape.series, 1)) + 0.2 * np.sin(x) + 0.2 * np.sin(step * 2 * np.pi / 7))
    y = np.where(step < shape.length, rng.poisson(mean), np.nan)
    shops = pl.DataFrame({"shop": np.arange(shape.series)}).select(region=pl.col("shop") % 7, shop="shop")
    if name in ("text", "csv"):
        shops = shops.select(pl.format("The {} numbered {}", pl.lit(key), key).alias(key) for key in shops.columns)
    frame = shops.join(times.to_frame(), how="cross", maintain_order="left_right")
    frame = frame.with_columns(x=x.ravel(), y=pl.Series(y.ravel(), nan_to_null=True), vendor=1.1 * mean.ravel())
    if name == "ragged":
        first, last = (rng.integers(0, shape.length * times, (shape.series, 1)) for times in (1, 4))
        kept = (step >= first) & (step <= first + last) & ((rng.random(size) > 0.05) | (step > 0.9 * shape.length))
        frame = frame.filter((kept & ((first + last >= len(times)) | (step < 0.8 * shape.length))).ravel())
    if name == "unsorted":
        frame = frame.sample(fraction=1, shuffle=True, seed=0)
    path = folder / ("data.csv" if name == "csv" else "data.parquet")
    (frame.write_csv if name == "csv" else frame.write_parquet)(path)
    return path


def write_spec(entry, shape, folder):
    inputs = {"x": "known-future"} | ({"vendor": "known-future"} if entry == "external" else {})
    schema = {"time": "time", "target": "y", "series": ["region", "shop"], "inputs": inputs}
    spec = {"schema": schema, "horizon": shape.horizon, "every": shape.every, "calibrate": False}
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec | ENTRIES.get(entry, TAM)))
    return folder / "spec.yaml"


def calls(spec, data, until, start, horizon):
    """Each verb's positional arguments and options, which the function and the command share."""
    model = Path(spec).with_name("model.tam")
    columns = {"time": "time", "target": "y", "series": "region,shop", "known_future": "x"}
    return {
        "schema-check": ([spec, data], {}),
        "fit": ([spec, data], {"until": until}),
        "predict": ([model, data], {}),
        "update": ([model, data], {}),
        "backtest": ([spec, data], {"start": start}),
        "explain": ([model, data], {}),
        "init": ([data], columns | {"horizon": horizon}),
        "search": ([spec, data], {"generations": 1}),
    }


def as_functions(verbs, *job):
    import tamcli

    logging.disable(logging.WARNING)
    if any(kind in Path(job[0]).read_text() for kind in ("neural", "dense", "tft")):
        import torch  # noqa: F401
    seconds = {}
    for verb in verbs:
        function, (arguments, options) = getattr(tamcli, verb.replace("-", "_")), calls(*job)[verb]
        if verb == "init":
            options |= {name: options[name].split(",") for name in ("series", "known_future")}
        if verb in ("predict", "update", "explain"):
            arguments[0] = tamcli.load_model(arguments[0])
        seconds[verb], result = best_of(1, lambda: function(*arguments, **options))  # noqa: B023
        if verb == "fit":
            tamcli.save_model(result, calls(*job)["predict"][0][0])
    return seconds


def as_commands(verbs, *job):
    seconds, peak, folder = {}, 0, Path(job[0]).parent
    outputs = {"fit": "model.tam", "predict": "forecast.parquet", "update": "updated.tam", "init": "new.yaml"}
    for verb in verbs:
        arguments, options = calls(*job)[verb]
        if verb != "schema-check":
            options |= {"output": folder / outputs.get(verb, verb + ".yaml" * (verb == "search"))}
        words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        _, seconds[verb], used = run([sys.executable, "-m", "tamcli", verb, *arguments, *words, "--quiet"])
        peak = max(peak, used)
    return seconds | {"peak_mib": peak}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choices = {
        "sizes": ["small", "large"],
        "shapes": SHAPES,
        "entries": [*ENTRIES, "authoring"],
        "ways": ["python", "command"],
    }
    for name, among in choices.items():
        parser.add_argument(f"--{name}", nargs="+", choices=among, default=list(among))
    options = parser.parse_args()
    print_header("Size", "Shape", "Entry", "Way", *VERBS, *AUTHORING, "Peak, MiB")
    for size, name in product(options.sizes, options.shapes):
        shape = SHAPES[name] if size == "large" else SHAPES[name].small()
        cut = shape.length - 2 * shape.horizon
        until, start = (shape.times[at].isoformat() for at in (cut - 1, cut))
        with tempfile.TemporaryDirectory() as shared:
            data = write_data(name, shape, Path(shared))
            for entry, way in product(options.entries, options.ways):
                folder = Path(tempfile.mkdtemp(dir=shared))
                verbs = AUTHORING if entry == "authoring" else VERBS
                job = verbs, write_spec(entry, shape, folder), data, until, start, shape.horizon
                try:
                    found = in_process(as_functions, *job) if way == "python" else as_commands(*job)
                except SystemExit:
                    found = {"fit": "refused or failed"}
                print_row(size, name, entry, way, *(found.get(key, "") for key in (*VERBS, *AUTHORING, "peak_mib")))


if __name__ == "__main__":
    dispatch(main, [as_functions])
