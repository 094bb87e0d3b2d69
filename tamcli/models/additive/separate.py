"""A model for each series and group: series go through in blocks, and only each cell's coefficients are kept."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.data.panel import Panel
from tamcli.effects.inputs import Survey
from tamcli.models.additive.blocks import joined, series_blocks
from tamcli.models.additive.design import Design
from tamcli.models.additive.limits import refuse_if_too_large
from tamcli.models.additive.links import ceilings
from tamcli.models.additive.ranged import cell_penalty
from tamcli.models.additive.reweighting import Fitter
from tamcli.models.additive.sample import ROW_BUDGET, Sampler
from tamcli.models.additive.stored import cell_arrays, detailed_cells
from tamcli.models.crowd import Crowd, Fitting
from tamcli.models.forecast import Status
from tamcli.runtime.progress import task
from tamcli.runtime.threads import thread_map


def fit_separately(
    sampler: Sampler, crowd: Crowd, status_in: Callable[[Panel], Array], given: Design | None
) -> Fitting:
    def settle(sample: Panel) -> tuple[Sampler, Design]:
        design = given or Design.learn(sampler.formula, Survey(sampler.job, sample))
        return sampler.within(sample, int(ROW_BUDGET * sample.share)), design

    settled, design = crowd.on_sample(settle)
    refuse_if_too_large(design, sampler.grouping.count)
    return Fitting(design.arrays(), lambda block: _fit_cells(settled, design, block, status_in(block) == Status.OK))


def _fit_cells(sampler: Sampler, design: Design, panel: Panel, fitted: Array) -> Arrays:
    groups = sampler.grouping.count
    room, sound = detailed_cells(design), panel.ids[fitted]
    detailed = sound[:: max(1, -(-len(sound) // max(1, room // groups)))]

    def fit_block(block: slice) -> Arrays:
        sample = sampler.read(panel.select(block), fitted[block])
        ids, learnt = sample.cells.ids, {"skipped": np.array([sample.skipped])}
        if len(ids):
            # Centring keeps the digits that a large level would take from the residuals.
            centre = sample.mean(sample.target) * (sampler.method.family == "gaussian")
            sample = replace(sample, target=sample.target - sample.by_row(centre))
            keep = np.flatnonzero(np.isin(ids // groups, detailed))[:room]
            fitter = Fitter(design, cell_penalty(design, sample.low, sample.high), ids // groups, sampler.run, keep)
            fits = fitter.fit(sample, sampler.method, sampler.job.quantiles)
            learnt |= cell_arrays(design, fits, ids, (sample.low, sample.high), keep)
            learnt["coefficients"][..., 0] += centre[:, None]
            learnt |= ceilings(sampler.formula.target, sampler.method, sample, centre)
            learnt |= {"root": fits[0].solution.root()} if sampler.method.keeps_roots else {}
        advance(block.stop - block.start)
        return learnt

    with task("Fitting", panel.count) as advance:
        learnt = joined(thread_map(fit_block, series_blocks(sampler.sizes(panel), groups, design.width)))
    return {"cells": np.empty(0, np.int64)} | learnt | {"skipped": learnt["skipped"].sum()}
