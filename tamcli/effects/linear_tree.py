"""lt(x, ...): a level and a slope for each leaf of a tree."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from pydantic import Field, InstanceOf, model_validator

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.base import Effect
from tamcli.effects.inputs import Chunk, Survey
from tamcli.effects.linear import Linear
from tamcli.effects.namespace import empty, namespace
from tamcli.effects.several import unquoted
from tamcli.effects.trees import Forest, Trees
from tamcli.formula.parser import Call, Node
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable


class LinearTree(Forest):
    symbol = "lt"

    n_trees: int = Field(1, ge=1, le=1000)
    max_depth: int = Field(4, ge=1, le=12)
    slope: InstanceOf[Variable]
    split: tuple[InstanceOf[Variable], ...]

    @classmethod
    def arguments(cls) -> list[str]:
        names = [name for name in super().arguments() if name not in ("n_trees", "slope", "split")]
        return [*names, "n_trees", "slope"]

    @classmethod
    def operands(cls, call: Call, scope: Scope, effect: Callable[[Node], Effect]) -> tuple[dict[str, Any], int]:
        fields, taken = super().operands(call, scope, effect)
        split, given = fields["inputs"], call.keyword("slope")
        slope = scope.number(unquoted(given)) if given and given.text.lower() != "none" else split[0]
        return {"inputs": tuple(dict.fromkeys([*split, slope])), "split": split, "slope": slope}, taken

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._tree.check_size(2)
        return self

    def learn(self, survey: Survey) -> Arrays:
        return self._tree.learn(survey)

    def width(self, learnt: Arrays) -> int:
        return 2 * self._tree.width(learnt)

    def penalty(self, learnt: Arrays) -> Array:
        leaves = self._tree.penalty(learnt)
        return np.concatenate([leaves, leaves + 1])

    def fill(self, learnt: Arrays, chunk: Chunk, out: Array) -> None:
        leaves, slopes = out.reshape(2, -1, out.shape[1])
        self._tree.fill(learnt, chunk, leaves)
        line = empty((1, out.shape[1]), out)
        Linear(inputs=(self.slope,), extrapolate=self.extrapolate or "saturation").fill({}, chunk, line)
        namespace(out).multiply(leaves, line, out=slopes)

    @property
    def _tree(self) -> Trees:
        shared: dict[str, Any] = {name: getattr(self, name) for name in Forest.model_fields} | {"inputs": self.split}
        return Trees.model_construct(**shared)

    def __str__(self) -> str:
        slope = "" if self.slope == self.split[0] else f", slope={self.slope}"
        return f"lt({', '.join(map(str, self.split))}{slope})"
