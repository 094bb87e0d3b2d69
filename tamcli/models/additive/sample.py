"""Which rows a formula is trained on, with what weights, and their values."""

from dataclasses import dataclass, replace

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.panel import Panel
from tamcli.effects.formula import Formula
from tamcli.formula.grouping import Grouping
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.formula.variables import Step, Variable
from tamcli.models.additive.cells import Cells
from tamcli.models.additive.method import Method
from tamcli.models.additive.reading import Reader
from tamcli.models.additive.scaling import Scaling
from tamcli.models.forecast import MIN_HISTORY

ROW_BUDGET = 4_000_000
"""Above this many (series, origin, step) rows, each target is trained on only some of its steps."""
PINBALL_THINNING = 4
"""Its forty or so passes get a smaller budget. A pool's is small already."""
RUN_TARGETS = 6
"""Consecutive targets over which the residuals' autocorrelation is judged."""
HALF_LIVES = 10
"""Rows older than this weigh too little to read."""


@dataclass(frozen=True)
class Sample:
    """Training rows, arranged by cell."""

    cells: Cells
    values: dict[Variable, Array]
    target: Array
    weight: Array | None
    low: Array
    """(cells, variables)"""
    high: Array
    counts: Array
    """(cells,) T, in which an old row counts for as much as it weighs."""
    offset: Array | float = 0.0
    """What is added to Φθ to give a family's η."""
    skipped: int = 0
    """Rows that were left out for a missing input."""
    device: str = "cpu"

    def mean(self, values: Array) -> Array:
        """(cells,) weighted."""
        if self.weight is None:
            return self.cells.reduce(np.add, values) / self.cells.counts
        return self.cells.reduce(np.add, values * self.weight) / self.cells.reduce(np.add, self.weight)

    def by_row(self, values: Array) -> Array:
        """Each cell's value at each of its rows."""
        return np.repeat(values, self.cells.counts)


@dataclass(frozen=True)
class Sampler:
    formula: Formula
    method: Method
    job: Job
    grouping: Grouping
    scaling: Scaling | None = None
    per_target: int | None = None
    """The origins that a target is trained from, where they would give different rows."""

    def within(self, panel: Panel, budget: int) -> "Sampler":
        """With as many origins for each target as a budget of rows allows."""
        if not self.scaling and not any(variable.per_origin for variable in self.formula.variables):
            return self
        share = self._targets(panel).sum() / max(1, len(panel.target))
        if self.method.loss == "pinball" and not self.scaling:
            budget //= PINBALL_THINNING
        return replace(self, per_target=self.job.origins_per_target(panel, int(budget / max(share, 1e-9))))

    def sizes(self, panel: Panel) -> Array:
        """(S,) the most rows that each series gives."""
        return self._targets(panel) * (self.per_target or 1)

    @property
    def run(self) -> int:
        """The rows of a cell that hold RUN_TARGETS targets."""
        return RUN_TARGETS * (1 if Step() in self.formula.groups else self.per_target or 1)

    def read(self, panel: Panel, fitted: Array, shared: bool = False) -> Sample:
        """The rows of the (S,) `fitted` series. A cell is a series and group or, if `shared`, a group."""
        rows = self._rows(panel)
        reader = Reader(panel, rows)
        values, group = reader.read(self.formula.inputs), self.grouping.of(panel, rows)
        position = panel.position(rows.series, rows.time)
        target, usable = self.formula.target.values(panel)[position], group >= 0
        weight = panel.columns[panel.schema.weight][position] if panel.schema.weight else None
        offset = None
        if self.scaling:
            scaled = self.scaling.apply(reader, values)
            values, offset = scaled.values, scaled.eta.level if self.scaling.family else None
            usable &= (scaled.eta.scale > 0) & ~np.isnan(scaled.eta.level)
            weight = weighted(weight, self.scaling.weights(scaled, target))
            target = target if self.scaling.family else scaled.eta.measure(target)
        lacks_input = np.zeros(len(rows), bool)
        for variable, column in values.items():
            if np.isnan(column.sum()):
                missing = np.isnan(column)
                usable &= ~missing
                lacks_input |= missing & (variable.lookback(self.job.grid) == 0)
        if not fitted.all():
            usable &= fitted[rows.series]

        cell = group if shared else panel.ids[rows.series] * self.grouping.count + group
        cells = Cells.arrange(cell, usable)
        if not shared and (few := cells.counts < MIN_HISTORY).any():
            cells = Cells.arrange(cell, usable & ~np.isin(cell, cells.ids[few]))
        order, counts = cells.order, cells.counts
        values = {variable: column[order] for variable, column in values.items()}
        weight = None if weight is None else weight[order]
        if self.method.halflife:
            age = (panel.last_target[rows.series] - rows.time)[order]
            recency = 0.5 ** (age / self.job.grid.steps(self.method.halflife))
            weight, counts = weighted(weight, recency), cells.reduce(np.add, recency)
        low, high = (
            np.array([cells.reduce(extreme, column) for column in values.values()]).reshape(len(values), len(counts)).T
            for extreme in (np.minimum, np.maximum)
        )
        start = 0.0 if offset is None else offset[order]
        return Sample(
            cells, values, target[order], weight, low, high, counts, start, lacks_input.sum(), self.job.device
        )

    def _rows(self, panel: Panel) -> Rows:
        if self._window:
            old = panel.times <= np.repeat(panel.last_target - self._window, panel.lengths)
            panel = replace(
                panel, columns=panel.columns | {panel.schema.target_name: np.where(old, np.nan, panel.target)}
            )
        return self.job.training_rows(panel, self.per_target)

    def _targets(self, panel: Panel) -> Array:
        return np.minimum(panel.lengths, self._window) if self._window else panel.lengths

    @property
    def _window(self) -> int | None:
        spans = ((self.method.window, 1), (self.method.halflife, HALF_LIVES))
        return min((self.job.grid.steps(span) * times for span, times in spans if span), default=None)


def weighted(weight: Array | None, factor: Array | None) -> Array | None:
    return factor if weight is None else weight if factor is None else weight * factor
