"""One model for each group, shared by all the series.

A pilot of series that fits in memory settles the ranges and runs the reweighting. Where that is not all of them, one
pass over blocks of series then adds up their Gram matrices, under the pilot's weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from tamcli.data.arrays import Array, Arrays, lookup
from tamcli.data.panel import Panel
from tamcli.effects.inputs import SAMPLE_ROWS, Chunk, Survey
from tamcli.effects.namespace import to_numpy
from tamcli.formula.variables import Variable
from tamcli.models.additive.blocks import series_blocks
from tamcli.models.additive.design import Design
from tamcli.models.additive.deviations import Deviations
from tamcli.models.additive.drawing import enough_series
from tamcli.models.additive.families import FAMILIES
from tamcli.models.additive.limits import refuse_if_too_large
from tamcli.models.additive.losses import Likelihood, Pinball
from tamcli.models.additive.normal import Normal
from tamcli.models.additive.ranged import cell_penalty
from tamcli.models.additive.reweighting import Fitter
from tamcli.models.additive.sample import Sample, Sampler
from tamcli.models.additive.scaling import Scaling
from tamcli.models.additive.shared import Shared
from tamcli.models.additive.solve import REML_STEPS
from tamcli.models.additive.stored import cell_arrays, detailed_cells
from tamcli.models.crowd import Crowd, Fitting
from tamcli.models.forecast import Status
from tamcli.runtime.progress import task
from tamcli.runtime.threads import jobs, thread_map

PILOT_ROWS = 800_000
"""Also the budget within which each target is trained on several steps."""
TAIL = 0.002
"""A rescaled variable's range leaves out this share at each end, so that its knots lie where the rows do."""

_Totals = tuple[list[Normal], int]
"""Each model's normal equations for every group, and the rows that lacked an input."""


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


@dataclass(frozen=True)
class _Pilot:
    sampler: Sampler
    models: list[Shared]
    """The point forecast's, then any quantiles'; none if no row could be trained on."""
    learnt: Arrays
    saw_all: bool
    has_peers: bool


def fit_pooled(sampler: Sampler, crowd: Crowd, status_in: Callable[[Panel], Array], design: Design | None) -> Fitting:
    def fitted(panel: Panel) -> Array:
        return np.isin(status_in(panel), (Status.OK, Status.SHORT_HISTORY))

    pilot = crowd.on_sample(lambda sample: _fit_pilot(sampler, sample, fitted(sample), design))
    settled, models, learnt = pilot.sampler, pilot.models, pilot.learnt
    if not models:
        return Fitting(learnt | {"cells": np.empty(0, np.int64)})
    fitter = partial(_fitter, models[0].design, models[0].low, models[0].high, sampler=settled)
    if not pilot.saw_all:
        drawn = enough_series(settled, crowd, fitted, models[0].design.width)
        totals = crowd.on_blocks(lambda block: _totals(pilot.models, settled, some := drawn(block), fitted(some)))
        normals, skipped = reduce(_added, totals)
        ids, learnt = np.flatnonzero(normals[0].counts), learnt | {"skipped": np.array(skipped)}
        models = [_final(fitter(ids), *pair, ids) for pair in zip(models, normals, strict=True)]
    main, ids = models[0], models[0].groups
    ranges, keep = (main.low[ids], main.high[ids]), fitter(ids).keep
    learnt = learnt | cell_arrays(main.design, [one.fit for one in models], ids, ranges, keep) | main.design.arrays()
    learnt |= {"root": main.fit.solution.root()} if sampler.method.keeps_roots else {}
    if sampler.method.pool != "partial" or not pilot.has_peers:
        return Fitting(learnt)
    deviations = Deviations(main, settled)
    strength = crowd.on_sample(lambda sample: deviations.tune(sample, fitted(sample)))
    return Fitting(learnt, lambda block: {} if strength is None else deviations.fit(strength, block, fitted(block)))


def _fit_pilot(sampler: Sampler, panel: Panel, fitted: Array, design: Design | None) -> _Pilot:
    formula, method, groups = sampler.formula, sampler.method, sampler.grouping.count
    chosen = _pilot_series(sampler.sizes(panel), fitted)
    few = panel if len(chosen) == panel.count else panel.select(chosen)
    scaling = Scaling.learn(formula, FAMILIES.get(method.family), sampler.job, few)
    sampler = replace(sampler, scaling=scaling).within(panel, int(PILOT_ROWS * panel.share))
    pilot, saw_all = sampler.read(few, fitted[chosen], shared=True), few is panel.whole
    learnt = {"skipped": np.array(pilot.skipped)}
    if not len(pilot.target):
        return _Pilot(sampler, [], learnt, saw_all, False)
    low, high = _ranges(pilot, scaling, groups, None if saw_all else panel.whole)
    ids = pilot.cells.ids
    pilot = replace(pilot, low=low[ids], high=high[ids])
    design = design or Design.learn(formula, PilotSurvey(sampler.job, panel, pilot=pilot))
    refuse_if_too_large(design, groups)
    fitter = _fitter(design, low, high, ids, sampler)
    models = [Shared(design, low, high, ids, fit) for fit in fitter.fit(pilot, method, sampler.job.quantiles)]
    if not saw_all and isinstance((fit := models[0].fit).loss, Likelihood):
        # A family's last passes do not judge the autocorrelation, which `_final` needs.
        normal = models[0].normal(pilot, ids, fitter.run_for(1))
        models = [replace(models[0], fit=fitter.solved(normal, fit.loss, fit.spread, fit.solution.strength, 1))]
    learnt |= {"typical": np.array([_thinned(column).mean() for column in pilot.values.values()])} | scaling.arrays()
    return _Pilot(sampler, models, learnt, saw_all, fitted.sum() > 1)


def _fitter(design: Design, low: Array, high: Array, ids: Array, sampler: Sampler) -> Fitter:
    penalty, keep = cell_penalty(design, low[ids], high[ids]), np.arange(len(ids))[: detailed_cells(design)]
    return Fitter(design, penalty, 0 * ids, sampler.run, keep)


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


def _totals(models: list[Shared], sampler: Sampler, panel: Panel, fitted: Array) -> _Totals:
    groups, size, skipped = sampler.grouping.count, models[0].design.width + 1, 0
    shape = (groups, size, size)
    totals = [Normal(np.zeros(shape), None, np.zeros(groups)) for _ in models]

    def of_block(block: slice) -> tuple[Array, int, list[Normal]]:
        sample = sampler.read(panel.select(block), fitted[block], shared=True)
        advance(block.stop - block.start)
        ids = sample.cells.ids
        return ids, sample.skipped, [model.normal(sample, ids, None) for model in models if len(ids)]

    blocks = series_blocks(sampler.sizes(panel), 0, 0)
    wave = jobs() * int(np.clip(2**22 // (len(models) * groups * size**2), 1, 8))
    with task("Fitting", panel.count) as advance:
        for start in range(0, len(blocks), wave):
            for ids, lacking, normals in thread_map(of_block, blocks[start : start + wave]):
                skipped += lacking
                for total, normal in zip(totals, normals, strict=False):
                    total.gram[ids] += to_numpy(normal.gram)
                    total.counts[ids] += normal.counts
    return totals, skipped


def _added(one: _Totals, other: _Totals) -> _Totals:
    normals = [Normal(a.gram + b.gram, None, a.counts + b.counts) for a, b in zip(one[0], other[0], strict=True)]
    return normals, one[1] + other[1]


def _final(fitter: Fitter, model: Shared, total: Normal, ids: Array) -> Shared:
    """The pilot's model, solved again on all the rows of the groups `ids`. It is too small to need a device."""
    pilot, cell, gram = model.fit, lookup(model.groups, ids), total.gram[ids]
    # Runs of rows would fall differently in other blocks, so the residuals' autocorrelation stays the pilot's.
    run_gram = gram * pilot.solution.inflation[0] if fitter.run_for(REML_STEPS) else None
    normal = Normal(gram, run_gram, total.counts[ids])
    loss, strength, steps = pilot.loss, None, REML_STEPS
    if isinstance(loss, Pinball):
        # Its weights mislead REML, so T·λ stays as the pilot chose it.
        share = pilot.solution.counts.sum() / normal.counts.sum()
        strength = pilot.solution.strength[cell] * np.where(np.isnan(fitter.penalty.strength), share, 1)
        loss, steps = replace(loss, width=loss.width[cell]), 0
    return replace(model, groups=ids, fit=fitter.solved(normal, loss, pilot.spread[cell], strength, steps))
