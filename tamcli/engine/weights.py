"""Layers' expert shares and coefficients through time, as a frame."""

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, Arrays, distinct, lookup
from tamcli.data.grid import Grid
from tamcli.models.forecast import Forecast
from tamcli.spec.plan import Plan
from tamcli.stack.walk import Walk


def mean_weights(plan: Plan, walk: Walk, forecasts: dict[str, Forecast], some: Array | slice) -> Arrays:
    """The `origins` of those of the walk's rows, and at each its `rows` and the mean of all the layers' `weights`."""
    layers: list[Array] = [forecasts[layer].weights for layer in plan.stages if plan.outlines[layer].weight_names]
    if not layers:
        return {}
    origins = distinct(walk.rows.origin[some])
    cell = lookup(origins, walk.rows.origin[some])
    sums = [np.bincount(cell, column[some]) for weights in layers for column in weights.T]
    rows = np.bincount(cell)
    return {"origins": origins, "rows": rows, "weights": np.array(sums).T / rows[:, None]}


def weights_frame(plan: Plan, grid: Grid, time_type: pl.DataType, means: Arrays) -> pl.DataFrame:
    """`layer`, `origin`, `name` and `weight`, from `mean_weights`."""
    pairs = [(layer, name) for layer in plan.stages for name in plan.outlines[layer].weight_names]
    names = pl.DataFrame(pairs, {"layer": pl.String, "name": pl.String}, orient="row")
    origins = grid.column(means.get("origins", np.empty(0, np.int64)), time_type).to_frame("origin")
    weight = pl.Series(np.ravel(means.get("weights", [])), dtype=pl.Float64)
    return origins.join(names, how="cross", maintain_order="left_right").select(
        "layer", "origin", "name", weight=weight
    )


def merged_weights(stretches: list[Arrays]) -> Arrays:
    """The `mean_weights` of a whole walk, in which several stretches and blocks may meet one origin."""
    if not stretches[0]:
        return {}
    met, rows, weights = (np.concatenate([one[name] for one in stretches]) for name in ("origins", "rows", "weights"))
    origins, cell = np.unique(met, return_inverse=True)
    sums = np.array([np.bincount(cell, rows * column) for column in weights.T]).T
    return {"origins": origins, "weights": sums / np.bincount(cell, rows)[:, None]}
