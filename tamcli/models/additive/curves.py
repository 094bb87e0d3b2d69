"""An effect's curve or surface: its basis on a grid over each cell's training range."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, Arrays, within
from tamcli.effects.base import Effect
from tamcli.effects.categorical import Categorical
from tamcli.effects.inputs import Chunk, Ranges
from tamcli.effects.linear import Linear
from tamcli.effects.tensor import Tensor
from tamcli.formula.calendar import Calendar
from tamcli.formula.variables import Variable

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
LINE_POINTS = 11
CURVE_POINTS = 101
SURFACE_POINTS = 21
"""Along each axis."""


@dataclass(frozen=True)
class Mesh:
    """It spans the effect's first two inputs. Any other is held at the middle of its range, or at its first level."""

    effect: Effect
    learnt: Arrays

    @cached_property
    def levels(self) -> dict[Variable, Array]:
        return {variable: levels for variable, levels in _levels(self.effect, self.learnt) if len(levels)}

    @cached_property
    def places(self) -> list[Array]:
        """(m,) for each axis: a level's code, or a share of the range."""
        inputs, is_line = self.effect.inputs[:2], isinstance(self.effect, Linear) or self.effect.fixed
        count = SURFACE_POINTS if len(inputs) > 1 else LINE_POINTS if is_line else CURVE_POINTS
        axes = [self.levels.get(variable, np.linspace(0, 1, count)) for variable in inputs]
        return [place.ravel() for place in np.meshgrid(*axes, indexing="ij")]

    @property
    def size(self) -> int:
        return len(self.places[0])

    def chunk(self, ranges: Ranges) -> Chunk:
        values = {}
        for axis, variable in enumerate(self.effect.inputs):
            low, high = ranges[variable]
            place = self.places[axis] if axis < 2 else np.full(self.size, self.levels.get(variable, [0.5])[0])
            values[variable] = place + 0 * low if variable in self.levels else low + (high - low) * place
        return Chunk(values, ranges)

    def basis(self, chunk: Chunk) -> Array:
        """(C, width, m)"""
        flat = np.empty((self.effect.width(self.learnt), chunk.values[self.effect.inputs[0]].size))
        self.effect.fill(self.learnt, chunk, flat)
        return flat.reshape(len(flat), -1, self.size).swapaxes(0, 1)

    def axes(self, chunk: Chunk, texts: dict[str, list[str]]) -> Iterator[pl.Series]:
        """The columns `x` or `level`, and `x2` or `level2`, cell after cell."""
        for suffix, variable in zip(("", "2"), self.effect.inputs, strict=False):
            values = chunk.values[variable].ravel()
            if variable in self.levels:
                names = pl.Series(f"level{suffix}", level_names(variable, self.levels[variable], texts))
                yield names.gather(np.searchsorted(self.levels[variable], values))
            else:
                yield pl.Series(f"x{suffix}", values)


def level_names(variable: Variable, codes: Array, texts: dict[str, list[str]]) -> list[str]:
    if variable.column in texts:
        return [texts[variable.column][int(code)] for code in codes]
    if variable == Calendar("day_of_week"):
        return [WEEKDAYS[int(code)] for code in codes]
    return [f"{code:.10g}" for code in codes]


def _levels(effect: Effect, learnt: Arrays) -> Iterator[tuple[Variable, Array]]:
    if isinstance(effect, Tensor):
        for i, margin in enumerate(effect.margins):
            yield from _levels(margin, within(learnt, f"margin{i}"))
    elif isinstance(effect, Categorical):
        yield effect.inputs[0], learnt["levels"]
