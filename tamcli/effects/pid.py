"""pid(x): the newest value, its recent mean and its newest change, like the three terms of a controller."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field, InstanceOf

from tamcli.data.arrays import Array, Arrays
from tamcli.data.duration import Duration
from tamcli.effects.base import Effect
from tamcli.effects.inputs import Chunk
from tamcli.effects.linear import Linear
from tamcli.formula.parser import Call, FormulaError, Node
from tamcli.formula.scope import Scope

DEFAULT_WINDOW = Duration(7)


class Pid(Effect):
    """All three are on the scale of the newest value, so that `d_pen` compares like with like."""

    symbol = "pid"

    w: InstanceOf[Duration] = DEFAULT_WINDOW
    d_pen: float = Field(10, ge=0, le=1e12)
    column: str

    @classmethod
    def arguments(cls) -> list[str]:
        return [name for name in super().arguments() if name != "column"]

    @classmethod
    def operands(cls, call: Call, scope: Scope, effect: Callable[[Node], Effect]) -> tuple[dict[str, Any], int]:
        if not call.positional:
            raise FormulaError(call, "pid needs a column", "Write pid(x).")
        x = scope.source(call.positional[0])
        if x.name in scope.categories:
            raise FormulaError(call.positional[0], f"{x} is a category, not a number", f"Use c(last({x})).")
        given = call.positional[1] if len(call.positional) > 1 else call.keyword("w")
        w = scope.span(given) if given else DEFAULT_WINDOW
        newest, previous = (f"{x}", f"lag({x}, 1)") if x.ahead else (f"last({x})", f"last({x}, 2)")
        return {"inputs": tuple(map(scope.parse, (newest, f"mean({x}, {w})", previous))), "w": w, "column": str(x)}, 1

    def width(self, learnt: Arrays) -> int:
        return 3

    def penalty(self, learnt: Arrays) -> Array:
        return np.array([1.0, 1.0, self.d_pen])

    def fill(self, learnt: Arrays, chunk: Chunk, out: Array) -> None:
        line = Linear(inputs=self.inputs[:1], scaled=1, extrapolate=self.extrapolate)
        for i, variable in enumerate(self.inputs):
            line.extended({}, chunk.scaled(variable, chunk.ranges[self.inputs[0]]), out[i : i + 1])
        out[2] = out[0] - out[2]

    def __str__(self) -> str:
        return f"pid({self.column})"
