"""What an effect is given: a survey of the training data to learn from, and chunks of rows to expand."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array, distinct, lookup
from tamcli.data.panel import Panel
from tamcli.effects.namespace import namespace
from tamcli.formula.grouping import Grouping
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.formula.variables import Variable

SAMPLE_ROWS = 10_000
SAMPLE_SERIES = 32

Ranges = dict[Variable, tuple[Array, Array]]
"""(C, 1) each cell's training minimum and maximum."""


@dataclass(frozen=True)
class Survey:
    job: Job
    panel: Panel
    groups: Sequence[Variable] = ()
    rows: Rows | None = None
    """The rows to sample from, where they are not the job's training rows."""

    def levels(self, variable: Variable) -> Array:
        return variable.levels(self.panel.whole, self.job.steps)

    def sample(self, variables: Sequence[Variable]) -> Array:
        """(variables, m) z at some of the training rows, each scaled by its own cell's range; at least one row."""
        panel, rows = self.panel, self.rows
        if rows is None:
            panel = panel.select(_typical_series(panel))
            rows = self.job.training_rows(panel, 1 if any(variable.per_origin for variable in variables) else None)
        values = np.array([variable.read(panel, rows) for variable in variables])
        usable, cell = ~np.isnan(values.sum(0)), rows.series
        if not usable.any():
            return np.zeros((len(variables), 1))
        if self.groups:
            grouping = Grouping.learn(self.groups, self.job, panel)
            cell = cell * (grouping.count + 1) + grouping.of(panel, rows)
            cell = lookup(distinct(cell), cell)
        if not usable.all():
            values, cell = values[:, usable], cell[usable]
        some = np.random.default_rng(0).choice(len(cell), min(len(cell), SAMPLE_ROWS), replace=False, shuffle=False)
        chunk = Chunk({}, {})
        for variable, column in zip(variables, values, strict=True):
            low, high = np.full((2, cell.max() + 1), [[np.inf], [-np.inf]])
            np.minimum.at(low, cell, column)
            np.maximum.at(high, cell, column)
            chunk.values[variable] = column[some, None]
            chunk.ranges[variable] = low[cell[some], None], high[cell[some], None]
        return np.array([chunk.scaled(variable) for variable in variables])


def _typical_series(panel: Panel) -> Array:
    """A few series, none of them short or constant, so that adding such a one changes no other's forecast."""
    low, high = (panel.reduce(extreme, panel.target, np.nan) for extreme in (np.fmin, np.fmax))
    counts = panel.reduce(np.add, ~np.isnan(panel.target), 0) * (high > low)
    typical = np.flatnonzero(counts >= counts.max(initial=0) / 3)
    return typical[:: max(1, -(-len(typical) // SAMPLE_SERIES))]


@dataclass(frozen=True)
class Chunk:
    """R rows from each of C cells, a cell being one series and group. Bases see them as n = C·R rows.

    Its arrays are float64: all numpy's, or all tensors on one device. What effects learn is always numpy's.
    """

    values: dict[Variable, Array]
    """(C, R), without NaN."""
    ranges: Ranges

    def raw(self, variable: Variable) -> Array:
        return self.values[variable].reshape(-1)

    def scaled(self, variable: Variable, span: tuple[Array, Array] | None = None) -> Array:
        """(n,) z, which is -1 to 1 over the span, by default the training range; 0 where that is a single value."""
        values = self.values[variable]
        xp = namespace(values)
        low, high = (xp.asarray(end, dtype=values.dtype, device=values.device) for end in span or self.ranges[variable])
        varies = _varies(low, high)
        z = values - low
        z *= varies / half_width(low, high)
        z -= 1.0 * varies
        return z.reshape(-1)


def half_width(low: Array, high: Array) -> Array:
    """dx/dz, or 1 where the range is a single value."""
    return namespace(low).where(_varies(low, high), (high - low) / 2, 1)


def _varies(low: Array, high: Array) -> Array:
    return high - low > 1e-12 * namespace(low).maximum(abs(low), abs(high))
