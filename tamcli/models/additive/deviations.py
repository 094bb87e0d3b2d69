"""`pool: partial`: each series' own departure from the shared model, shrunk towards none.

How far series may depart is learnt for each effect from how far they do (empirical Bayes). The penalty does not grow
with a series' rows, so a long series earns its own model and a short one keeps the shared one.
"""

from dataclasses import replace

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.data.panel import Panel
from tamcli.models.additive.blocks import joined, series_blocks
from tamcli.models.additive.design import Penalty
from tamcli.models.additive.losses import HUBER_REACH, Huber, Pinball
from tamcli.models.additive.normal import Normal
from tamcli.models.additive.ranged import cell_penalty
from tamcli.models.additive.sample import Sampler
from tamcli.models.additive.shared import Shared
from tamcli.models.additive.solve import REML_STEPS, solve
from tamcli.runtime.progress import task
from tamcli.runtime.threads import thread_map

TUNING_ROWS = 400_000
TUNING_GRAM_VALUES = 4_000_000


def fit_deviations(shared: Shared, sampler: Sampler, panel: Panel, fitted: Array) -> Arrays:
    design, groups, rows = shared.design, sampler.grouping.count, sampler.sizes(panel)
    if isinstance(shared.fit.loss, Pinball):
        # One departure moves every quantile.
        shared = replace(shared, fit=replace(shared.fit, loss=Huber(HUBER_REACH)))

    def equations(series: slice | Array, run: int | None) -> tuple[Array, Penalty, Normal] | None:
        sample = sampler.read(panel.select(series), fitted[series])
        if not len(ids := sample.cells.ids):
            return None
        group = ids % groups
        penalty = _departure(cell_penalty(design, shared.low[group], shared.high[group]))
        return ids, penalty, shared.normal(sample, group, run, of_residuals=True)

    order = np.random.default_rng(0).permutation(np.flatnonzero(fitted))
    costs = np.maximum(rows / TUNING_ROWS, np.minimum(rows, groups) * design.width**2 / TUNING_GRAM_VALUES)
    if not (tuning := equations(np.sort(order[: np.searchsorted(np.cumsum(costs[order]), 1) + 2]), sampler.run)):
        return {}
    strength = solve(tuning[1], tuning[2], 0 * tuning[0], None, 2 * REML_STEPS).strength[:1]
    del tuning

    def fit_block(block: slice) -> Arrays:
        found = equations(block, None)
        advance(block.stop - block.start)
        if not found:
            return {}
        ids, penalty, normal = found
        own = solve(penalty, normal, 0 * ids, strength.repeat(len(ids), 0), 0)
        root = {"own/root": own.root()} if sampler.method.keeps_roots else {}
        return {"own/cells": ids, "own/departures": own.coefficients.astype(np.float32)} | root

    with task("Fitting each series", panel.count) as advance:
        return joined(thread_map(fit_block, series_blocks(rows, groups, design.width)))


def _departure(penalty: Penalty) -> Penalty:
    """Every λ is chosen. The intercept has one too, which it shares with whatever else the shared penalty left free."""
    diagonal = np.where(penalty.diagonal > 0, penalty.diagonal, 1.0)
    strength = np.full(len(penalty.strength), np.nan)
    return replace(penalty, diagonal=diagonal, strength=strength, of_departures=True)
