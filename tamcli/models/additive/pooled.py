"""One model for each group, shared by all the series.

A pilot of series that fits in memory settles the ranges and runs the reweighting. Where that is not all of them, one
pass over blocks of series then adds up their Gram matrices, under the pilot's weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tamcli.data.arrays import Array, Arrays, lookup
from tamcli.data.panel import Panel
from tamcli.effects.inputs import SAMPLE_ROWS, Chunk, Survey
from tamcli.effects.namespace import to_numpy
from tamcli.formula.variables import Variable
from tamcli.models.additive.blocks import series_blocks
from tamcli.models.additive.design import Design
from tamcli.models.additive.deviations import fit_deviations
from tamcli.models.additive.drawing import enough_series
from tamcli.models.additive.families import FAMILIES
from tamcli.models.additive.limits import refuse_if_too_large
from tamcli.models.additive.losses import Pinball
from tamcli.models.additive.normal import Normal
from tamcli.models.additive.ranged import cell_penalty
from tamcli.models.additive.reweighting import Fit, Fitter
from tamcli.models.additive.sample import Sample, Sampler
from tamcli.models.additive.scaling import Scaling
from tamcli.models.additive.shared import Shared
from tamcli.models.additive.solve import REML_STEPS
from tamcli.models.additive.stored import cell_arrays, detailed_cells
from tamcli.models.forecast import Status
from tamcli.runtime.device import on_device
from tamcli.runtime.progress import task
from tamcli.runtime.threads import jobs, thread_map

PILOT_ROWS = 800_000
"""Also the budget within which each target is trained on several steps."""
TAIL = 0.002
"""A rescaled variable's range leaves out this share at each end, so that its knots lie where the rows do."""


@dataclass(frozen=True)
class PilotSurvey(Survey):
    """Effects that draw centres or thresholds from the data draw them from the rescaled rows."""

    pilot: Sample | None = None

    def sample(self, variables: Sequence[Variable]) -> Array:
        pilot = self.pilot
        if not pilot or not len(pilot.target):
            return np.zeros((len(variables), 1))
        some = np.random.default_rng(0).choice(len(pilot.target), min(len(pilot.target), SAMPLE_ROWS), replace=False)
        cell = np.searchsorted(pilot.cells.starts, some, side="right") - 1
        ranges = {one: (pilot.low[cell, i, None], pilot.high[cell, i, None]) for i, one in enumerate(pilot.values)}
        chunk = Chunk({variable: pilot.values[variable][some, None] for variable in variables}, ranges)
        return np.array([chunk.scaled(variable).clip(-1, 1) for variable in variables])


def fit_pooled(sampler: Sampler, panel: Panel, status: Array) -> Arrays:
    formula, method, groups = sampler.formula, sampler.method, sampler.grouping.count
    fitted = (status == Status.OK) | (status == Status.SHORT_HISTORY)
    chosen = _pilot_series(sampler.sizes(panel), fitted)
    few = panel if len(chosen) == panel.count else panel.select(chosen)
    scaling = Scaling.learn(formula, FAMILIES.get(method.family), sampler.job, few)
    sampler = replace(sampler, scaling=scaling).within(panel, PILOT_ROWS)
    pilot = sampler.read(few, fitted[chosen], shared=True)
    if not len(pilot.target):
        return {"cells": np.empty(0, np.int64), "skipped": np.array(pilot.skipped)}
    low, high = _ranges(pilot, scaling, groups, None if few is panel else panel)
    ids = pilot.cells.ids
    pilot = replace(pilot, low=low[ids], high=high[ids])
    design = Design.learn(formula, PilotSurvey(sampler.job, panel, pilot=pilot))
    refuse_if_too_large(design, groups)

    def fitter(ids: Array) -> Fitter:
        penalty, keep = cell_penalty(design, low[ids], high[ids]), np.arange(len(ids))[: detailed_cells(design)]
        return Fitter(design, penalty, 0 * ids, sampler.run, keep)

    fits, skipped = fitter(ids).fit(pilot, method, sampler.job.quantiles), pilot.skipped
    learnt = {"typical": np.array([_thinned(column).mean() for column in pilot.values.values()])} | scaling.arrays()
    del pilot
    if few is not panel:
        run = fitter(ids).run_for(REML_STEPS)
        some = enough_series(sampler, panel, fitted, design.width)
        normals, skipped = _all_series(
            [Shared(design, low, high, ids, fit) for fit in fits], sampler, panel.select(some), fitted[some], run
        )
        before, ids = ids, np.flatnonzero(normals[0].counts)
        fits = [
            _final(fitter(ids), fit, normal, before, ids, sampler) for fit, normal in zip(fits, normals, strict=True)
        ]
    learnt |= cell_arrays(design, fits, ids, (low[ids], high[ids]), fitter(ids).keep) | design.arrays()
    learnt |= {"root": fits[0].solution.root()} if method.keeps_roots else {}
    if method.pool == "partial" and fitted.sum() > 1:
        learnt |= fit_deviations(Shared(design, low, high, ids, fits[0]), sampler, panel, fitted)
    return learnt | {"skipped": np.array(skipped)}


def _pilot_series(rows: Array, fitted: Array) -> Array:
    """All the series, or some drawn by a fixed seed: every n-th could fall in step with the keys."""
    if rows.sum() <= PILOT_ROWS or fitted.sum() < 2:
        return np.arange(len(rows))
    order = np.random.default_rng(0).permutation(np.flatnonzero(fitted))
    return np.sort(order[: np.searchsorted(np.cumsum(rows[order]), PILOT_ROWS / 2) + 1])


def _thinned(column: Array) -> Array:
    return column[:: 1 + len(column) // 50_000]


def _ranges(pilot: Sample, scaling: Scaling, groups: int, whole: Panel | None) -> tuple[Array, Array]:
    """(groups, variables) each. `whole` is the Panel, if the pilot is only part of it and may have missed a value."""
    low, high = np.tile(pilot.low.min(0), (groups, 1)), np.tile(pilot.high.max(0), (groups, 1))
    low[pilot.cells.ids], high[pilot.cells.ids] = pilot.low, pilot.high
    for i, (variable, column) in enumerate(pilot.values.items()):
        if variable in scaling.rescaled:
            least, most = np.quantile(_thinned(column), [TAIL, 1 - TAIL])
            inner = np.maximum(low[:, i], least) < np.minimum(high[:, i], most)
            low[inner, i], high[inner, i] = np.maximum(low[inner, i], least), np.minimum(high[inner, i], most)
        elif whole and variable.column:
            values = (whole.columns | whole.statics)[variable.column]
            low[:, i], high[:, i] = np.fmin(low[:, i], np.nanmin(values)), np.fmax(high[:, i], np.nanmax(values))
    return low, high


def _all_series(
    models: list[Shared], sampler: Sampler, panel: Panel, fitted: Array, run: int | None
) -> tuple[list[Normal], int]:
    """Each model's normal equations for every group, and the rows that lacked an input."""
    groups, size, skipped = sampler.grouping.count, models[0].design.width + 1, 0
    shape = (groups, size, size)
    totals = [Normal(np.zeros(shape), np.zeros(shape) if run else None, np.zeros(groups)) for _ in models]

    def of_block(block: slice) -> tuple[Array, int, list[Normal]]:
        sample = sampler.read(panel.select(block), fitted[block], shared=True)
        advance(block.stop - block.start)
        ids = sample.cells.ids
        return ids, sample.skipped, [model.normal(sample, ids, run) for model in models if len(ids)]

    blocks = series_blocks(sampler.sizes(panel), 0, 0)
    wave = jobs() * int(np.clip(2**22 // (len(models) * groups * size**2), 1, 8))
    with task("Fitting", panel.count) as advance:
        for start in range(0, len(blocks), wave):
            for ids, lacking, normals in thread_map(of_block, blocks[start : start + wave]):
                skipped += lacking
                for total, normal in zip(totals, normals, strict=False):
                    total.gram[ids] += to_numpy(normal.gram)
                    total.counts[ids] += normal.counts
                    if total.run_gram is not None:
                        total.run_gram[ids] += to_numpy(normal.run_gram)
    return totals, skipped


def _final(fitter: Fitter, pilot: Fit, total: Normal, before: Array, ids: Array, sampler: Sampler) -> Fit:
    """The pilot's fit of the groups `before`, solved again on all the rows of the groups `ids`."""
    device = sampler.job.device
    run_gram = None if total.run_gram is None else on_device(total.run_gram[ids], device)
    normal = Normal(on_device(total.gram[ids], device), run_gram, total.counts[ids])
    cell = lookup(before, ids)
    loss, strength, steps = pilot.loss, None, REML_STEPS
    if isinstance(loss, Pinball):
        # Its weights mislead REML, so T·λ stays as the pilot chose it.
        share = pilot.solution.counts.sum() / normal.counts.sum()
        strength = pilot.solution.strength[cell] * np.where(np.isnan(fitter.penalty.strength), share, 1)
        loss, steps = replace(loss, width=loss.width[cell]), 0
    return fitter.solved(normal, loss, pilot.spread[cell], strength, steps)
