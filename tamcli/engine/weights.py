"""Layers' expert shares and coefficients through time, as a frame."""

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, distinct, lookup
from tamcli.engine.frames import time_column
from tamcli.models.forecast import Forecast
from tamcli.spec.plan import Plan
from tamcli.stack.walk import Walk


def weights_frame(plan: Plan, walk: Walk, forecasts: dict[str, Forecast], some: Array | slice) -> pl.DataFrame:
    """`layer`, `origin`, `name` and `weight`: at each origin, the mean over those of the walk's rows."""
    origins = distinct(walk.rows.origin[some])
    cell = lookup(origins, walk.rows.origin[some])
    counts, stamps = np.bincount(cell), time_column(walk.panel, origins, "origin")

    def one(layer: str, name: str, values: Array) -> pl.DataFrame:
        means = pl.Series("weight", np.bincount(cell, values) / counts, pl.Float64)
        frame = pl.DataFrame([stamps, means]).with_columns(layer=pl.lit(layer), name=pl.lit(name))
        return frame.select("layer", "origin", "name", "weight")

    frames = [one("", "", np.zeros(len(cell))).clear()]
    for layer in plan.stages:
        weights: Array = forecasts[layer].weights
        frames += [one(layer, name, weights[some, i]) for i, name in enumerate(plan.outlines[layer].weight_names)]
    return pl.concat(frames)


def merged_weights(stretches: list[pl.DataFrame]) -> pl.DataFrame:
    """One frame for a whole walk. Series aligned by their ends may meet one origin in several stretches."""
    merged = pl.concat(stretches).group_by("layer", "origin", "name", maintain_order=True).mean()
    return merged.sort("origin", maintain_order=True)
