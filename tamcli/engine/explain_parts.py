"""Each forecast split into terms that add up to it, through fallbacks, bounds and layers."""

from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.engine.entries import bounded, readings, sound
from tamcli.engine.shard import Shard
from tamcli.models.forecast import Forecast
from tamcli.spec.plan import Plan
from tamcli.stack.walk import Walk

BASELINE = "baseline"
"""What a model forecasts when each of its effects is at its training average."""
FALLBACK = "fallback"
BOUNDS = "bounds"
SUMS = "sums"
"""In a hierarchy, what an aggregate gains by being made the sum of its leaves, besides their effects."""


@dataclass(frozen=True)
class Split:
    forecasts: dict[str, Forecast]
    terms: Arrays
    """(n,) each, which add up to the final forecast."""


def split(model: Shard, plan: Plan, walk: Walk, states: dict[str, Arrays]) -> Split:
    """As `run_entries`, but following what lies outside each entry's `parts` too."""
    forecasts: dict[str, Forecast] = {}
    others: dict[str, Arrays] = {}
    for name, entry in plan.models.items():
        raw = entry.predict(model.learnt[name], walk.job, walk.panel, walk.rows, True)
        forecasts[name] = done = sound(model, walk, raw, entry.adds_up)
        # Layers take a model without parts as one part, whatever became of its forecast.
        others[name] = _of_model(raw, done, entry.adds_up) if plan.outlines[name].part_names else {}
    for name, stage in plan.stages.items():
        raw = stage.layer.run(model.learnt[name], states[name], walk, readings(plan, name, forecasts))
        forecasts[name] = done = bounded(model, walk, raw, stage.layer.adds_up)
        shares = raw.weights.T if stage.layer.mixes and raw.weights is not None else np.ones(1)
        terms: Arrays = {}
        for read, share in zip(stage.reads, shares, strict=False):
            _add(terms, {key: share * values for key, values in others[read].items()})
        if not plan.outlines[name].part_names:
            _add(terms, {stage.reads[0]: forecasts[stage.reads[0]].point} if not terms else {})
        own = raw.point - sum(terms.values()) - sum(_parts(plan, name, raw).values())
        _add(terms, {name: _beyond_rounding(own, raw.point), BOUNDS: done.point - raw.point})
        others[name] = terms

    final = plan.final
    terms = {BASELINE: np.zeros(len(walk.rows))} | _parts(plan, final, forecasts[final])
    _add(terms, {key: values for key, values in others[final].items() if values.any()})
    if final in plan.models and not plan.outlines[final].part_names:
        _add(terms, {final: forecasts[final].point})
    return Split(forecasts, terms)


def _of_model(raw: Forecast, done: Forecast, adds_up: bool) -> Arrays:
    assert raw.parts is not None
    effects, fallback = raw.parts.sum(1), np.asarray(done.fallback)
    point = np.where(fallback, done.point, raw.point)
    return {
        BASELINE: np.where(fallback, 0, point - effects),
        FALLBACK: np.where(fallback, point - effects, 0),
        SUMS if adds_up else BOUNDS: done.point - point,
    }


def _parts(plan: Plan, name: str, forecast: Forecast) -> Arrays:
    names = plan.outlines[name].part_names
    return dict(zip(names, forecast.parts.T, strict=True)) if names and forecast.parts is not None else {}


def _add(terms: Arrays, more: Arrays) -> None:
    for name, values in more.items():
        terms[name] = terms.get(name, 0) + values


def _beyond_rounding(values: Array, point: Array) -> Array:
    return np.where(abs(values) > 1e-11 * (abs(point) + abs(point).mean()), values, 0) if len(point) else values
