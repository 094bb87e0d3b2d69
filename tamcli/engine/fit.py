"""`fit`: train before a warm-up, walk it out of sample for the layers to learn from, then train on everything.

Where the series are too many to hold, what they share is learnt first, and each block is then fitted given that.
"""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tamcli.data.arrays import Array, Arrays, nested
from tamcli.data.blocks import Blocks
from tamcli.data.keys import as_text
from tamcli.data.panel import Panel
from tamcli.data.reading.load import Source
from tamcli.data.times import Moment, last_step_of
from tamcli.engine.entries import bounded, readings, run_entries, run_models
from tamcli.engine.explain_digest import digest
from tamcli.engine.inputs import read_blocks
from tamcli.engine.known import known_at
from tamcli.engine.model import FittedModel, Shelved
from tamcli.engine.sample import Many, choose_sample, gather
from tamcli.engine.shard import Fitted, Shard, first_negative
from tamcli.engine.turns import learning_turns, make_walk, run_origin
from tamcli.engine.warmup import plan_warmup
from tamcli.models.crowd import Fitting
from tamcli.models.forecast import Forecast, series_status
from tamcli.runtime.executor import executing
from tamcli.runtime.progress import note, task
from tamcli.runtime.store import Kept, Store
from tamcli.runtime.threads import meanwhile
from tamcli.spec.load import SpecSource, load_spec
from tamcli.spec.plan import Plan, make_job, make_plan
from tamcli.spec.spec import Spec
from tamcli.stack.feedback import without_pending
from tamcli.stack.walk import Walk


@dataclass(frozen=True)
class _Lessons:
    """What is learnt already. Any model or layer that it lacks is learnt from the series at hand."""

    shared: Fitted
    before: dict[str, Fitting]
    """The models before the warm-up."""
    final: dict[str, Fitting]


def fit(
    spec: SpecSource,
    data: Source,
    *,
    until: Moment | None = None,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> FittedModel:
    """Train every model and layer of the spec on the data, up to the last scheduled origin at or before `until`."""
    spec = load_spec(spec)
    with executing(device, jobs, scheduler) as executor:
        blocks = read_blocks(spec, data, executor)
        plan = make_plan(spec, blocks.grid.frequency, blocks.categories)
        latest = None if until is None else last_step_of(until, blocks.grid, "--until")
        return fit_blocks(spec, plan, blocks, run_origin(make_job(spec, plan, blocks.grid), blocks, latest), device)


def fit_blocks(spec: Spec, plan: Plan, blocks: Blocks, end: Array, device: str) -> FittedModel:
    """Fit on what was known at each series' `end`."""
    known = known_at(blocks, end, spec.hierarchy)
    data, end, executor = known.data, known.end, blocks.executor
    shared = Fitted(spec, plan, data.grid, known.levels, known.training, {}, device)
    start, spacing = plan_warmup(shared.job, data, end, spec.warmup) if shared.plan.stages else (end, 1)
    shared.training.update(warmup=np.max(end - start), spacing=np.array(spacing))
    chosen = np.ones(data.count, bool) if spec.hierarchy else choose_sample(data, len(shared.job.steps))
    passing, lasting = executor.store(len(data)), executor.store(1 if chosen.all() else len(data))
    sample, places = gather(data, chosen, passing)
    if chosen.all():
        shared, shard = executor.run(partial(_fit_all, shared, lasting, sample, start[places], end[places]))
        fences, fitted = replace(data.fences, heads=[]), [(shard, Counter[str]())]
    else:
        crowds = (Many.until(data, time, sample, places, passing) for time in (start, end)[not shared.plan.stages :])
        lessons = _learn_shared(shared, list(crowds), start[places], end[places])
        work = partial(_fit_block, lessons, lasting)
        shared, fences = lessons.shared, data.fences
        fitted = list(data.map("Training", work, data.split(start), data.split(end)))
    for name in shared.plan.models:
        if skipped := int(shared.learnt[name].get("skipped", 0)) + sum(own[name] for _, own in fitted):
            note(f"{name}: left out {skipped:,} training rows that lack an input.")
    shards = [replace(shard, store=lasting) for shard, _ in fitted]
    return FittedModel(spec, plan, shared.grid, shared.levels, shared.training, shared.learnt, device, fences, shards)


def _fit_all(shared: Fitted, store: Store, panel: Kept[Panel], start: Array, end: Array) -> tuple[Fitted, Shelved]:
    shard = _fit_shard(_Lessons(shared, {}, {}), panel(), start, end)
    return replace(shared, training=shard.training, learnt=shard.learnt), Shelved.of(
        replace(shard, shared=shard.learnt), store
    )


def _learn_shared(shared: Fitted, crowds: list[Many], start: Array, end: Array) -> _Lessons:
    """The crowds are as of the warm-up's start, if there is one, and as of the end. The times are the sample's."""
    plan, job = shared.plan, shared.job
    before = {name: entry.fit_crowd(job, crowds[0]) for name, entry in plan.feeding(plan.stages).models.items()}
    earlier = {name: fitting.shared for name, fitting in before.items()}
    final = {name: entry.fit_crowd(job, crowds[-1], earlier.get(name)) for name, entry in plan.models.items()}

    def of_layers(sample: Panel) -> tuple[Arrays, dict[str, Arrays]]:
        shard = _begin(shared, sample, end)
        _fit_layers(shard, *_warm_up(shard, before, sample, start, end))
        return shard.training, {name: shard.learnt[name] for name in plan.stages}

    training, layers = crowds[-1].on_sample(of_layers) if plan.stages else (shared.training, {})
    learnt = {name: fitting.shared for name, fitting in final.items()} | layers
    return _Lessons(replace(shared, training=training, learnt=learnt), before, final)


def _fit_block(lessons: _Lessons, store: Store, panel: Panel, start: Array, end: Array) -> tuple[Shelved, Counter[str]]:
    """With the training rows that each model left out of this block, unless it counts them for all."""
    shard, shared = _fit_shard(lessons, panel, start, end), lessons.shared.learnt
    skipped = {name: int(own.get("skipped", 0)) for name, own in shard.learnt.items() if "skipped" not in shared[name]}
    return Shelved.of(shard, store), Counter(skipped)


def _fit_shard(lessons: _Lessons, panel: Panel, start: Array, end: Array) -> Shard:
    shard = _begin(lessons.shared, panel, end)
    plan, job = shard.plan, shard.job
    with task("Training", bool(plan.stages) + len(plan.models)) as advance, ExitStack() as layers:
        if plan.stages:
            walk, forecasts = _warm_up(shard, lessons.before, panel, start, end)
            layers.enter_context(meanwhile(partial(_fit_layers, shard, walk, forecasts)))
            advance(1)
        for name, entry in plan.models.items():
            fitting = lessons.final.get(name)
            shard.learnt[name] = fitting.of(panel) if fitting else entry.fit(job, panel, shard.learnt.get(name))
            advance(1)
    if any(stage.layer.corrects_drift for stage in plan.stages.values()):
        _rebuild_drift(shard, walk)
    return shard


def _begin(shared: Fitted, panel: Panel, end: Array) -> Shard:
    series = {"first": panel.first, "trained": end, "clock": end, "negative": first_negative(panel)}
    shard = Shard.of(shared, dict(shared.learnt), as_text(panel.keys), series, series_status(panel), {}, {})
    if shared.spec.hierarchy:
        shard.training.update(nested({"static": {str(i): one for i, one in enumerate(panel.statics.values())}}))
    return shard


def _warm_up(
    shard: Shard, fittings: dict[str, Fitting], panel: Panel, start: Array, end: Array
) -> tuple[Walk, dict[str, Forecast]]:
    """The walk, and what the models that were trained before it forecast."""
    plan, job, spacing = shard.plan, shard.job, int(shard.training["spacing"])
    feeding, before = plan.feeding(plan.stages), panel.until(start)
    for name, entry in feeding.models.items():
        shard.learnt[name] = fittings[name].of(before) if fittings else entry.fit(job, before)
    del before
    walk, _ = make_walk(plan, job, panel, learning_turns(job, start, end, spacing, False), panel.count, end)
    return walk, run_models(shard, feeding, walk)


def _fit_layers(shard: Shard, walk: Walk, forecasts: dict[str, Forecast]) -> None:
    plan, is_block = shard.plan, shard.plan.final in shard.shared
    for name, stage in plan.stages.items():
        learn = partial(stage.layer.fit_block, shard.learnt[name]) if is_block else stage.layer.fit
        shard.learnt[name], state, forecast = learn(walk, readings(plan, name, forecasts))
        shard.states[name] = without_pending(state)
        forecasts[name] = bounded(shard, walk, forecast, stage.layer.adds_up)
    if not is_block:
        shard.training.update(nested({"digest": digest(plan, walk, forecasts)}))


def _rebuild_drift(shard: Shard, walk: Walk) -> None:
    """The warm-up's corrections were to models that have since been replaced, so walk it again with the final ones."""
    drifting = [name for name, stage in shard.plan.stages.items() if stage.layer.corrects_drift]
    plan = shard.plan.feeding(drifting)
    states = {name: stage.layer.start(shard.learnt[name], shard.count) for name, stage in plan.stages.items()}
    run_entries(shard, plan, walk, states)
    shard.states.update({name: without_pending(states[name]) for name in drifting})
