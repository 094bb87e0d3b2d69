"""`update`: store what the layers have learnt since they last did."""

from dataclasses import replace

import numpy as np

from tamcli.data.panel import NEVER
from tamcli.data.reading.load import Source
from tamcli.engine.entries import run_entries
from tamcli.engine.inputs import read_panel_for
from tamcli.engine.model import FittedModel
from tamcli.engine.modelfile import ModelSource, load_model
from tamcli.engine.serving import check_history
from tamcli.engine.turns import learning_turns, make_walk, run_origin
from tamcli.runtime.progress import task
from tamcli.runtime.threads import using_jobs


def update(model: ModelSource, data: Source, *, device: str = "cpu", jobs: int | None = None) -> FittedModel:
    """The model with its layers moved on through the data. Older data, or the same again, changes nothing."""
    model = replace(load_model(model), device=device)
    model, panel = model.meeting(read_panel_for(model, data))
    job, plan, spacing = model.job, model.plan.feeding(model.plan.stages), int(model.training["spacing"])
    if not plan.stages:
        return model
    origin = run_origin(job, panel)
    clock = model.series["clock"][panel.ids]
    clock = np.where(clock == -NEVER, origin, clock)
    # The new clock is a learning origin, and every forecast issued before it must have had all its inputs.
    candidates = learning_turns(job, clock, np.maximum(clock, origin + 1), spacing, issue_last=False).origins[:-1]
    reached = np.vstack([clock, candidates])
    if plan.future_inputs(optional=True):
        horizons = job.last_time(np.maximum(reached[:-1], clock).ravel()).reshape(-1, panel.count)
        reached[1:] = np.where(horizons <= origin, reached[1:], NEVER)
    new_clock = reached.max(axis=0)
    if (new_clock > clock).any():
        check_history(model, plan, panel, clock, catching_up=False)
        turns = learning_turns(job, clock, new_clock, spacing, issue_last=False)
        with using_jobs(jobs), task("Catching up", len(turns.origins)) as advance:
            for _, stretch in turns.stretches(job):
                run_entries(model, plan, make_walk(plan, job, panel, stretch, model.count)[0], model.states)
                advance(len(stretch.origins))
    model.series["clock"][panel.ids] = new_clock
    return model
