"""`update`: store what the layers have learnt since they last did."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.panel import NEVER, Panel
from tamcli.data.reading.load import Source
from tamcli.engine.entries import run_entries
from tamcli.engine.inputs import read_blocks_for
from tamcli.engine.model import FittedModel, Shelved
from tamcli.engine.modelfile import ModelSource, load_model
from tamcli.engine.serving import Shortfall, check_history, shortfall
from tamcli.engine.shard import Shard
from tamcli.engine.turns import learning_turns, make_walk, run_origin
from tamcli.runtime.executor import executing
from tamcli.runtime.progress import task
from tamcli.runtime.store import Kept, Store

_Visits = list[tuple[Kept[Panel], Array]]
"""The blocks of one shard, each with its series' origins."""


def update(
    model: ModelSource, data: Source, *, device: str = "cpu", jobs: int | None = None, scheduler: str | None = None
) -> FittedModel:
    """The model with its layers moved on through the data. Older data, or the same again, changes nothing."""
    model = replace(load_model(model), device=device)
    with executing(device, jobs, scheduler) as executor:
        blocks = read_blocks_for(model, data, None, executor)
        if not model.plan.stages:
            return model
        visits: dict[int, _Visits] = defaultdict(list)
        origins = blocks.split(run_origin(model.job, blocks))
        for number, block, origin in zip(blocks.places(model.fences), blocks.blocks, origins, strict=True):
            visits[number].append((block.panel, origin))
        store, items = executor.store(len(model.shards)), [(model.opener(one), own) for one, own in visits.items()]
        moved = list(executor.map("Catching up", partial(_update_shard, store), items))
    if any(has_moved for _, _, has_moved in moved):
        check_history([one for _, shortfalls, _ in moved for one in shortfalls])
    shards = dict(enumerate(model.shards))
    shards |= {number: replace(shard, store=store) for number, (shard, _, _) in zip(visits, moved, strict=True)}
    return replace(model, shards=list(shards.values()))


def _update_shard(store: Store, item: tuple[Kept[Shard], _Visits]) -> tuple[Shelved, list[Shortfall], bool]:
    shard, shortfalls, has_moved = item[0](), [], False
    for kept, origin in item[1]:
        shard, panel = shard.meeting(kept())
        plan, clock = shard.plan.feeding(shard.plan.stages), shard.series["clock"][panel.ids]
        clock = np.where(clock == -NEVER, origin, clock)
        shortfalls.append(shortfall(shard, plan, panel, clock))
        has_moved |= _catch_up(shard, panel, clock, origin)
    return Shelved.of(shard, store), shortfalls, has_moved


def _catch_up(shard: Shard, panel: Panel, clock: Array, origin: Array) -> bool:
    """Move the shard's states and clocks in place, and say whether any did."""
    job, plan, spacing = shard.job, shard.plan.feeding(shard.plan.stages), int(shard.training["spacing"])
    # The new clock is a learning origin, and every forecast issued before it must have had all its inputs.
    candidates = learning_turns(job, clock, np.maximum(clock, origin + 1), spacing, issue_last=False).origins[:-1]
    reached = np.vstack([clock, candidates])
    if plan.future_inputs(optional=True):
        horizons = job.last_time(np.maximum(reached[:-1], clock).ravel()).reshape(-1, panel.count)
        reached[1:] = np.where(horizons <= origin, reached[1:], NEVER)
    shard.series["clock"][panel.ids] = new_clock = reached.max(axis=0)
    if not (new_clock > clock).any():
        return False
    turns = learning_turns(job, clock, new_clock, spacing, issue_last=False)
    with task("Catching up", len(turns.origins)) as advance:
        for _, stretch in turns.stretches(job):
            run_entries(shard, plan, make_walk(plan, job, panel, stretch, shard.count)[0], shard.states)
            advance(len(stretch.origins))
    return True
