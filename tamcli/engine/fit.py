"""`fit`: train before a warm-up, walk it out of sample for the layers to learn from, then train on everything."""

from dataclasses import replace

import numpy as np

from tamcli.data.aggregates import with_current_statics
from tamcli.data.arrays import Array, Arrays, distinct, nested
from tamcli.data.hierarchy import Chains
from tamcli.data.keys import as_text
from tamcli.data.panel import NEVER, Panel
from tamcli.data.reading.load import Source
from tamcli.data.times import Moment, last_step_of
from tamcli.engine.entries import bounded, readings, run_entries, run_models
from tamcli.engine.explain_digest import digest
from tamcli.engine.inputs import read_panel
from tamcli.engine.model import FittedModel, first_negative
from tamcli.engine.ranges import training_ranges
from tamcli.engine.turns import learning_turns, make_walk, run_origin
from tamcli.engine.warmup import plan_warmup
from tamcli.errors import DataError, Problem
from tamcli.models.forecast import series_status
from tamcli.runtime.progress import note, task
from tamcli.runtime.threads import using_jobs
from tamcli.spec.load import SpecSource, load_spec
from tamcli.spec.plan import make_job, make_plan
from tamcli.spec.spec import Spec
from tamcli.stack.feedback import without_pending
from tamcli.stack.walk import Walk


def fit(
    spec: SpecSource, data: Source, *, until: Moment | None = None, device: str = "cpu", jobs: int | None = None
) -> FittedModel:
    """Train every model and layer of the spec on the data, up to the last scheduled origin at or before `until`."""
    spec = load_spec(spec)
    panel = read_panel(spec.data, data, spec.hierarchy)
    job = make_job(spec, make_plan(spec, panel.grid.frequency, panel.levels), panel.grid)
    latest = None if until is None else last_step_of(until, panel.grid, "--until")
    with using_jobs(jobs):
        return fit_panel(spec, panel, run_origin(job, panel, latest), device)


def fit_panel(spec: Spec, panel: Panel, end: Array, device: str) -> FittedModel:
    """Fit on what was known at each series' `end`."""
    panel, end = as_of(panel, end, spec.hierarchy)
    series = {"first": panel.first, "trained": end, "clock": end, "negative": first_negative(panel)}
    model = FittedModel(spec, panel.grid, as_text(panel.keys), panel.levels, series, _survey(panel), {}, {}, device)
    plan, job = model.plan, model.job
    if spec.hierarchy:
        model.training.update(nested({"static": {str(i): one for i, one in enumerate(panel.statics.values())}}))
    feeders = plan.feeding(plan.stages).models
    with task("Training", len(feeders) + len(plan.stages) + len(plan.models)) as advance:
        if plan.stages:
            start, spacing = plan_warmup(job, panel, end, spec.warmup)
            model.training.update(warmup=np.max(end - start), spacing=np.array(spacing))
            before = panel.until(start)
            for name, entry in feeders.items():
                model.learnt[name] = entry.fit(job, before)
                advance(1)
            del before
            walk, _ = make_walk(plan, job, panel, learning_turns(job, start, end, spacing, False), panel.count, end)
            forecasts = run_models(model, plan.feeding(plan.stages), walk)
            for name, stage in plan.stages.items():
                model.learnt[name], state, forecast = stage.layer.fit(walk, readings(plan, name, forecasts))
                model.states[name] = without_pending(state)
                forecasts[name] = bounded(model, walk, forecast, stage.layer.adds_up)
                advance(1)
            model.training.update(nested({"digest": digest(plan, walk, forecasts)}))
        for name, entry in plan.models.items():
            model.learnt[name] = entry.fit(job, panel, model.learnt.get(name))
            if skipped := int(model.learnt[name].get("skipped", 0)):
                note(f"{name}: left out {skipped:,} training rows that lack an input.")
            advance(1)
        if any(stage.layer.corrects_drift for stage in plan.stages.values()):
            _rebuild_drift(model, walk)
    return model


def _rebuild_drift(model: FittedModel, walk: Walk) -> None:
    """The warm-up's corrections were to models that have since been replaced, so walk it again with the final ones."""
    drifting = [name for name, stage in model.plan.stages.items() if stage.layer.corrects_drift]
    plan = model.plan.feeding(drifting)
    states = {name: stage.layer.start(model.learnt[name], model.count) for name, stage in plan.stages.items()}
    run_entries(model, plan, walk, states)
    model.states.update({name: without_pending(states[name]) for name in drifting})


def as_of(panel: Panel, end: Array, hierarchy: Chains) -> tuple[Panel, Array]:
    """Nothing later is left, not even the name of a series or of a level."""
    known = panel.until(end)
    if not (begun := known.last_target > NEVER).any():
        first = panel.grid.label(panel.first.min())
        message = (
            f"No target is known by {panel.grid.label(end.max())}, where training ends; the data begins at {first}. "
            "Train to a later time."
        )
        raise DataError(Problem("no-history", message))
    if not begun.all():
        known, end = with_current_statics(known.select(np.flatnonzero(begun)), hierarchy), end[begun]
    seen = {}
    for name, levels in known.levels.items():
        columns = [
            (known.columns | known.statics)[column] for column in (name, known.schema.inputs[name].issued) if column
        ]
        seen[name] = [levels[int(code)] for code in distinct(np.concatenate(columns))]
    return replace(known.with_levels(seen), levels=seen, ids=np.arange(known.count)), end


def _survey(panel: Panel) -> Arrays:
    known = ~np.isnan(panel.target)
    counts = panel.reduce(np.add, known, 0)
    totals = panel.reduce(np.add, panel.target if known.all() else np.where(known, panel.target, 0), 0.0)
    return training_ranges(panel) | {
        "status": series_status(panel),
        "targets": counts.sum(),
        "level": np.median(totals / counts),
        "warmup": np.array(0),
        "spacing": np.array(1),
    }
