"""`pool: partial`: each series' own departure from the shared model, shrunk towards none.

How far series may depart is learnt for each effect from how far they do (empirical Bayes). The penalty does not grow
with a series' rows, so a long series earns its own model and a short one keeps the shared one.
"""

from dataclasses import dataclass, replace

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


@dataclass(frozen=True)
class Deviations:
    shared: Shared
    sampler: Sampler

    def tune(self, panel: Panel, fitted: Array) -> Array | None:
        """(1, blocks) each λ, from some of the series; None if they have no rows."""
        groups, rows, width = self.sampler.grouping.count, self.sampler.sizes(panel), self.shared.design.width
        order = np.random.default_rng(0).permutation(np.flatnonzero(fitted))
        costs = np.maximum(rows / TUNING_ROWS, np.minimum(rows, groups) * width**2 / TUNING_GRAM_VALUES)
        some = np.sort(order[: np.searchsorted(np.cumsum(costs[order]), 1) + 2])
        if not (found := self._equations(panel.select(some), fitted[some], self.sampler.run)):
            return None
        ids, penalty, normal = found
        return solve(penalty, normal, 0 * ids, None, 2 * REML_STEPS).strength[:1]

    def fit(self, strength: Array, panel: Panel, fitted: Array) -> Arrays:
        def fit_block(block: slice) -> Arrays:
            found = self._equations(panel.select(block), fitted[block], None)
            advance(block.stop - block.start)
            if not found:
                return {}
            ids, penalty, normal = found
            own = solve(penalty, normal, 0 * ids, strength.repeat(len(ids), 0), 0)
            root = {"own/root": own.root()} if self.sampler.method.keeps_roots else {}
            return {"own/cells": ids, "own/departures": own.coefficients.astype(np.float32)} | root

        blocks = series_blocks(self.sampler.sizes(panel), self.sampler.grouping.count, self.shared.design.width)
        with task("Fitting each series", panel.count) as advance:
            return joined(thread_map(fit_block, blocks))

    def _equations(self, panel: Panel, fitted: Array, run: int | None) -> tuple[Array, Penalty, Normal] | None:
        shared, sample = self.shared, self.sampler.read(panel, fitted)
        if not len(ids := sample.cells.ids):
            return None
        if isinstance(shared.fit.loss, Pinball):
            # One departure moves every quantile.
            shared = replace(shared, fit=replace(shared.fit, loss=Huber(HUBER_REACH)))
        group = ids % self.sampler.grouping.count
        penalty = _departure(cell_penalty(shared.design, shared.low[group], shared.high[group]))
        return ids, penalty, shared.normal(sample, group, run, of_residuals=True)


def _departure(penalty: Penalty) -> Penalty:
    """Every λ is chosen. The intercept has one too, which it shares with whatever else the shared penalty left free."""
    diagonal = np.where(penalty.diagonal > 0, penalty.diagonal, 1.0)
    strength = np.full(len(penalty.strength), np.nan)
    return replace(penalty, diagonal=diagonal, strength=strength, of_departures=True)
