"""Checks of a spec and its data against a fitted model."""

import numpy as np
import polars as pl

from tamcli.data.arrays import distinct
from tamcli.data.grid import Grid
from tamcli.data.panel import Panel
from tamcli.engine.check.data import Findings, about_series
from tamcli.engine.model import FittedModel
from tamcli.engine.ranges import ranges
from tamcli.engine.serving import check_history, check_origin, shortfall
from tamcli.engine.shard import Shard
from tamcli.engine.turns import run_origin
from tamcli.errors import DataError, LeakageError, Problem
from tamcli.spec.spec import Spec

_CONTRACT = ("time", "target", "series", "timezone", "holidays", "absent", "align")


def differences(spec: Spec, grid: Grid | None, model: FittedModel) -> Findings:
    """What the spec, or the data's grid, says otherwise than the model."""
    fitted, problems = model.spec, []
    now, then = spec.data.fingerprint, fitted.data.fingerprint
    for name in sorted(now.keys() | then.keys()):
        if now.get(name) != then.get(name):
            message = (
                f"The input '{name}' is {now.get(name, 'absent')} in the spec, but was {then.get(name, 'absent')} when "
                "the model was fitted, so serving it could leak the future. Fit again, or restore the spec."
            )
            problems.append(Problem("input-kind", message))
    pairs = {f"schema.{key}": (getattr(spec.data, key), getattr(fitted.data, key)) for key in _CONTRACT}
    pairs |= {key: (getattr(spec, key), getattr(fitted, key)) for key in ("horizon", "gap", "every", "at", "quantiles")}
    pairs["The frequency"] = (
        grid.frequency if grid else spec.data.frequency or model.grid.frequency,
        model.grid.frequency,
    )
    pairs["The time zone"] = (grid.zone if grid else model.grid.zone, model.grid.zone)
    for what, (ours, theirs) in pairs.items():
        if ours != theirs and not (what == "The frequency" and ours.microseconds == theirs.microseconds > 0):
            problems.append(
                Problem(
                    "changed", f"{what} is {ours}, but the model was fitted with {theirs}. Fit again, or restore it."
                )
            )
    if (
        not problems
        and grid
        and (grid.anchor, grid.day, grid.clock) != (model.grid.anchor, model.grid.day, model.grid.clock)
    ):
        example = model.grid.label(model.latest["trained"])
        problems.append(
            Problem(
                "changed", f"The times fall between those of the model, such as {example}. Shift them, or fit again."
            )
        )
    ours, theirs = spec.to_dict(), fitted.to_dict()
    changed = [key for key in ours if key not in (*pairs, "schema", "backtest") and ours[key] != theirs[key]]
    return problems, [
        Problem("changed", f"The spec's {key} differs from the model's. Fit again to use it.") for key in changed
    ]


def roster(model: FittedModel, panel: Panel) -> Shard:
    """The series of the shards that the Panel needs, as one shard without what they learnt."""
    keys, series, statuses = [], [], []
    for number in distinct(model.fences.locate(panel.keys)):
        shard = model.shard(number)
        keys.append(shard.keys)
        series.append(shard.series | {"is_newcomer": np.arange(shard.count) >= len(shard.status)})
        statuses.append(shard.status)
    joined = {name: np.concatenate([one[name] for one in series]) for name in series[0]}
    order = np.argsort(joined.pop("is_newcomer"), kind="stable")
    joined = {name: values[order] for name, values in joined.items()}
    all_keys = pl.concat(keys)[order] if panel.keys.width else panel.keys
    return Shard.of(model, {}, all_keys, joined, np.concatenate(statuses), {}, model.latest)


def serving(model: Shard, panel: Panel) -> list[Problem]:
    """Why `predict` would refuse this data's span of time. Here and below, the two have been through `meeting`."""
    plan, origin = model.plan.feeding([model.plan.final]), run_origin(model.job, panel)
    start = np.minimum(model.series["clock"][panel.ids], origin) if plan.stages else origin
    try:
        check_origin(model, plan, panel, origin)
        check_history([shortfall(model, plan, panel, start, bool((start < origin).any()))])
    except LeakageError as error:
        return [Problem("origin", str(error))]
    except DataError as error:
        return list(error.problems)
    return []


def novelty(model: Shard, panel: Panel) -> Findings:
    new = np.flatnonzero(panel.ids >= len(model.status))
    warnings = [about_series(panel, "new-series", new, "are new to the model.")] if len(new) else []
    for name, known in model.levels.items():
        codes = distinct((panel.columns | panel.statics)[name])
        if unseen := [panel.levels[name][int(code)] for code in codes[codes >= len(known)]]:
            message = f"'{name}' has {len(unseen):,} new levels, which get the average effect."
            warnings.append(Problem("new-level", message, len(unseen), tuple(unseen[:5])))
    return [], warnings


def far_values(model: Shard, panel: Panel) -> Findings:
    problems = []
    for known in ranges(model.training, panel):
        is_static = known.name in panel.statics
        values = (panel.columns | panel.statics)[known.name]
        if len(far := np.flatnonzero(known.far(values))):
            series = far[:5] if is_static else panel.series[far[:5]]
            times = [""] * len(series) if is_static else [f" at {panel.grid.label(t)}" for t in panel.times[far[:5]]]
            samples = (
                f"{panel.name(s)}{when}: {x:g}" for s, when, x in zip(series, times, values[far[:5]], strict=True)
            )
            message = (
                f"'{known.name}' has {len(far):,} values far outside its training range, {known.low:g} to "
                f"{known.high:g}. If its units changed, convert them back; otherwise fit again."
            )
            problems.append(Problem("out-of-range", message, len(far), tuple(samples)))
    return problems, []
