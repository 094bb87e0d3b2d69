"""Small frames and specs that many tests build on."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from tamcli.data.build import build_panel
from tamcli.data.reading.load import load
from tamcli.data.schema import Schema
from tamcli.spec.load import load_spec
from tamcli.spec.plan import make_job, make_plan

DAY0 = date(2024, 1, 1)


def day(number):
    return DAY0 + timedelta(days=int(number))


def daily(length=120, seed=0, future=0, first=0, **constants):
    """y = 50 + 3x + a weekly season + noise, with the last `future` targets empty."""
    rng = np.random.default_rng(seed)
    t, x = np.arange(first, first + length), rng.normal(size=length)
    y = 50 + 3 * x + 4 * (t % 7 >= 5) + rng.normal(size=length)
    y[length - future :] = np.nan
    return pl.DataFrame({**constants, "time": list(map(day, t)), "y": y, "x": x}).fill_nan(None)


def spec(formula="y ~ l(x) + c(day_of_week)", horizon=7, schema=(), **more):
    base = {"time": "time", "target": "y", "inputs": {"x": "known-future"}}
    return {"schema": base | dict(schema), "horizon": horizon, **({"formula": formula} if formula else {}), **more}


def naive_spec(horizon=3, schema=(), **more):
    return spec(None, horizon, {"inputs": {}} | dict(schema), models={"naive": {"kind": "naive"}}, **more)


def panel_of(frame, **schema):
    schema = Schema.model_validate({"time": "time", "target": "y", **schema})
    return build_panel(load(frame, schema), schema)


def job_of(settings, frame):
    """The Job and the Panel."""
    loaded = load_spec(settings)
    panel = build_panel(load(frame, loaded.data), loaded.data)
    return make_job(loaded, make_plan(loaded, panel.grid.frequency, panel.levels), panel.grid), panel
