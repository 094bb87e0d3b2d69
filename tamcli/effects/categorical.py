"""c(x): a value for each level."""

from typing import Literal

import numpy as np
from pydantic import Field

from tamcli.data.arrays import Array, Arrays, lookup
from tamcli.effects.base import Effect, difference_penalty
from tamcli.effects.fourier import harmonics, sobolev_weights
from tamcli.effects.inputs import Chunk, Survey
from tamcli.effects.namespace import like, namespace, to_numpy
from tamcli.errors import DataError, Problem
from tamcli.formula.parser import Node
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable

MANY_LEVELS = 100
"""From here on, counting rows by level is quicker than multiplying indicators."""


class Categorical(Effect):
    """A level that training did not see gets the mean of the others' columns, and so the average effect."""

    symbol = "c"

    n_cat: int | None = Field(None, ge=1)
    topo: Literal["nominal", "ordinal", "fourier"] = "nominal"
    p_order: int = Field(1, ge=0, le=7)

    @classmethod
    def operand(cls, node: Node, scope: Scope) -> Variable:
        return scope.discrete(node)

    def learn(self, survey: Survey) -> Arrays:
        levels = survey.levels(self.inputs[0])
        if self.n_cat and len(levels) > self.n_cat:
            message = (
                f"{self} has {len(levels):,} levels in the data, but n_cat={self.n_cat}. Correct n_cat, or remove it."
            )
            raise DataError(Problem("levels", message))
        return {"levels": levels}

    def width(self, learnt: Arrays) -> int:
        count = len(learnt["levels"])
        return max(2, count // 2 * 2) if self.topo == "fourier" else max(1, count)

    def penalty(self, learnt: Arrays) -> Array:
        width = self.width(learnt)
        if self.topo == "fourier":
            return sobolev_weights(width // 2, self.p_order)
        return np.ones(width) if self.topo == "nominal" else difference_penalty(width, self.p_order)

    def fill(self, learnt: Arrays, chunk: Chunk, out: Array) -> None:
        level = self._level(learnt, chunk)
        if self.topo == "fourier":
            harmonics(like(level * (2 * np.pi / max(1, len(learnt["levels"]))), out), out)
        else:
            namespace(out).equal(like(np.arange(len(out))[:, None], out), like(level, out), out=out)
        if level.min() < 0:
            out[:, like(level < 0, out)] = 0 if self.topo == "fourier" else 1 / len(out)

    def tables(self, learnt: Arrays) -> list[Array]:
        if self.topo == "fourier" or (count := len(learnt["levels"])) < MANY_LEVELS:
            return []
        return [np.column_stack([np.full(count, 1 / count), np.eye(count)])]

    def codes(self, learnt: Arrays, chunk: Chunk) -> Array:
        return self._level(learnt, chunk)[None] + 1

    def _level(self, learnt: Arrays, chunk: Chunk) -> Array:
        """(n,) in numpy, and -1 if unseen."""
        return lookup(learnt["levels"], to_numpy(chunk.raw(self.inputs[0])))

    def unseen(self, learnt: Arrays, values: dict[Variable, Array]) -> Array:
        return lookup(learnt["levels"], values[self.inputs[0]]) < 0
