"""Running the models and layers over a walk, and making what they say sound."""

from dataclasses import replace

import numpy as np

from tamcli.data.arrays import Arrays
from tamcli.engine.ranges import rows_out_of_range
from tamcli.engine.shard import Shard
from tamcli.engine.sums import added_up, bounds_of_sums
from tamcli.models.forecast import Forecast, Status, status_of
from tamcli.models.naive import Naive
from tamcli.spec.plan import Plan
from tamcli.stack.base import Reading
from tamcli.stack.walk import Walk


def run_entries(model: Shard, plan: Plan, walk: Walk, states: dict[str, Arrays]) -> dict[str, Forecast]:
    """Every entry's forecasts, moving `states` along."""
    forecasts = run_models(model, plan, walk)
    for name, stage in plan.stages.items():
        forecast = stage.layer.run(model.learnt[name], states[name], walk, readings(plan, name, forecasts))
        forecasts[name] = bounded(model, walk, forecast, stage.layer.adds_up)
    return forecasts


def run_models(model: Shard, plan: Plan, walk: Walk) -> dict[str, Forecast]:
    with_parts = plan.feeding(name for name, stage in plan.stages.items() if stage.layer.needs_parts).models
    return {
        name: sound(
            model,
            walk,
            entry.predict(model.learnt[name], walk.job, walk.panel, walk.rows, name in with_parts),
            entry.adds_up,
        )
        for name, entry in plan.models.items()
    }


def readings(plan: Plan, name: str, forecasts: dict[str, Forecast]) -> list[Reading]:
    return [Reading(plan.outlines[read], forecasts[read]) for read in plan.stages[name].reads]


def sound(model: Shard, walk: Walk, forecast: Forecast, adds_up: bool = False) -> Forecast:
    """A model's forecast with its holes filled: by seasonal naive or, with no history, the typical series' level."""
    point, quantiles = forecast.point, forecast.quantiles
    status = np.maximum(forecast.status, status_of(model.status, walk.ids))
    fallback = ~np.isfinite(point)
    if quantiles is not None:
        fallback |= ~np.isfinite(quantiles).all(axis=1)
    if fallback.any():
        naive = Naive().predict({}, walk.job, walk.panel, walk.rows[fallback]).point
        point = point.copy()
        point[fallback] = np.where(np.isnan(naive), model.training["level"], naive)
        status[fallback & (status == Status.OK)] = Status.SHORT_HISTORY
        quantiles = None if quantiles is None else np.where(fallback[:, None], point[:, None], quantiles)
    status[(status == Status.OK) & rows_out_of_range(model.training, walk.panel, walk.rows)] = Status.OUT_OF_RANGE
    forecast = replace(forecast, point=point, quantiles=quantiles, status=status, fallback=fallback)
    return bounded(model, walk, forecast, adds_up)


def bounded(model: Shard, walk: Walk, forecast: Forecast, adds_up: bool = False) -> Forecast:
    """Quantiles in order, and everything within bounds: the schema's, or else not below 0 until a target has been."""
    if bounds := model.spec.data.bounds:
        low = np.full(len(walk.rows), -np.inf if bounds[0] is None else bounds[0])
    else:
        low = np.where(walk.rows.origin < model.series["negative"][walk.ids], 0, -np.inf)
    high = np.array([np.inf if not bounds or bounds[1] is None else bounds[1]])
    if bounds and model.spec.hierarchy:
        low, high = bounds_of_sums(walk, low, high)
    forecast = replace(forecast, point=np.minimum(np.maximum(forecast.point, low), high))
    if adds_up:
        forecast = added_up(walk, forecast, low)
    if forecast.quantiles is None:
        return forecast
    quantiles = np.minimum(np.maximum(forecast.quantiles, low[:, None]), high[:, None])
    crossed = np.zeros(len(quantiles), bool)
    for level in range(1, quantiles.shape[1]):
        crossed |= quantiles[:, level] < quantiles[:, level - 1]
    quantiles[crossed] = np.sort(quantiles[crossed])
    return replace(forecast, quantiles=quantiles, crossed=crossed)
