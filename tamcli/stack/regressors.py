"""What `kalman` and `adaptive` regress on: 1, the formula's columns and the base's effects, all free of units."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.inputs import Chunk, Survey
from tamcli.formula.rows import Rows
from tamcli.formula.variables import Given, Variable
from tamcli.models.additive.design import Design
from tamcli.stack.base import Reading
from tamcli.stack.formula import FORECAST, LayerFormula
from tamcli.stack.pieces import in_pieces
from tamcli.stack.residuals import carry, residual_panel, start_residuals
from tamcli.stack.walk import Walk

LARGEST = 1e4
"""No regressor is larger, so that one absurd row cannot take the precision out of a state."""


@dataclass(frozen=True)
class Regressors:
    """The scales are each series' own and come from the warm-up, so a series that `fit` never saw has no regressors."""

    formula: LayerFormula
    with_effects: bool

    def learn(self, walk: Walk, base: Reading) -> Arrays:
        lookback = max((variable.lookback(walk.job.grid) for variable in self.formula.residuals.values()), default=0)
        memory = lookback + carry(walk.job) if lookback else 0
        rows = self._rows(start_residuals(walk.known_series, memory), walk, base)
        error = _root_mean_square(walk, np.where(base.asleep, np.nan, walk.hindsight - base.forecast.point))
        # A base that was perfect in the warm-up may still meet a break.
        unit = np.where(error > 0, np.maximum(error, walk.movement / 100), walk.movement)
        learnt = {"memory": np.array(memory), "unit": unit, "sizes": self._effect_sizes(walk, base)}
        ranges = [self._range(variable, learnt, walk, rows) for variable in self.formula.formula.inputs]
        design = Design.learn(self.formula.formula, Survey(walk.job, walk.panel, rows=rows))
        learnt["ranges"] = np.reshape(ranges, (len(ranges), 2, walk.known_series))
        learnt["width"] = np.array(design.width + learnt["sizes"].shape[1] * self.with_effects)
        return learnt | design.arrays()

    def read(self, learnt: Arrays, residuals: Arrays, walk: Walk, base: Reading) -> tuple[Array, Array]:
        """(n, width) the regressors, and (n,) the series' usual error, which is 0 where the row cannot be corrected."""
        design, rows = Design.restore(self.formula.formula, learnt), self._rows(residuals, walk, base)
        series = np.minimum(walk.ids, len(learnt["unit"]) - 1)
        usable = (series == walk.ids) & ~base.asleep
        values = {variable: variable.read(walk.panel, rows) for variable in self.formula.formula.inputs}
        regressors, parts = np.empty((len(rows), int(learnt["width"]))), base.forecast.parts

        def fill(some: slice) -> None:
            chunk, own, out = Chunk({}, {}), series[some], regressors[some]
            for (variable, column), (low, high) in zip(values.items(), learnt["ranges"], strict=True):
                usable[some] &= ~(missing := np.isnan(column[some]))
                chunk.values[variable] = np.where(missing, low[own], column[some])[:, None]
                chunk.ranges[variable] = low[own, None], high[own, None]
            design.fill(chunk, columns := np.empty((design.width, len(own))))
            out[:, : design.width] = columns.T
            if self.with_effects and learnt["sizes"].size:
                assert parts is not None
                np.divide(parts[some], learnt["sizes"][own], out=out[:, design.width :])
            np.clip(out, -LARGEST, LARGEST, out=out)

        in_pieces(fill, len(rows), regressors.shape[1])
        return regressors, learnt["unit"][series] * usable

    def _rows(self, residuals: Arrays, walk: Walk, base: Reading) -> Rows:
        parts: Array = base.forecast.parts
        given = {FORECAST: base.forecast.point} | {n: parts[:, some].sum(1) for n, some in self.formula.effects.items()}
        if self.formula.residuals:
            panel = residual_panel(residuals, walk, base)
            given |= {name: variable.read(panel, walk.rows) for name, variable in self.formula.residuals.items()}
        return replace(walk.rows, given=given)

    def _effect_sizes(self, walk: Walk, base: Reading) -> Array:
        """(S, parts). An effect that was idle in the warm-up is measured against the others, lest it blow up."""
        parts = base.forecast.parts
        if parts is None or not base.outline.part_names or not (self.with_effects or self.formula.effects):
            return np.empty((walk.known_series, 0))
        sizes = np.column_stack([_root_mean_square(walk, part) for part in parts.T])
        sizes = np.hypot(sizes, sizes.max(1, keepdims=True) / 20)
        return np.where(sizes > 0, sizes, np.inf)

    def _range(self, variable: Variable, learnt: Arrays, walk: Walk, rows: Rows) -> tuple[Array, Array]:
        """(S,) each. Residuals and effects centre on 0, and l() of one is that value over its usual size."""
        name, panel = variable.name if isinstance(variable, Given) else "", walk.panel
        if name in self.formula.residuals or name in self.formula.effects:
            size = (
                learnt["sizes"][:, self.formula.effects[name]].max(1)
                if name in self.formula.effects
                else learnt["unit"]
            )
            size = math.pi * np.where(np.isfinite(size), size, 0)
            return -size, size
        low, high = np.full((2, walk.known_series), np.nan)
        values = variable.read(panel, rows)
        np.fmin.at(low, walk.ids, values)
        np.fmax.at(high, walk.ids, values)
        # The warm-up may have missed a season or a holiday that training saw.
        if name == FORECAST or variable.column in panel.columns:
            column = panel.columns[variable.column or panel.schema.target_name]
            low = np.fmin(low, panel.reduce(np.fmin, column, np.nan))
            high = np.fmax(high, panel.reduce(np.fmax, column, np.nan))
        if variable.cycle:
            low[:], high[:] = variable.cycle
        return np.nan_to_num(low), np.nan_to_num(high)


def _root_mean_square(walk: Walk, values: Array) -> Array:
    """(S,) of each series' known values; 0 if it has none."""
    known = ~np.isnan(values)
    total, count = (np.bincount(walk.ids, one, walk.known_series) for one in (np.where(known, values, 0) ** 2, known))
    return np.sqrt(total / np.maximum(count, 1))
