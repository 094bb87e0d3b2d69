"""What the additive model asks of an effect."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, InstanceOf

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.inputs import Chunk, Ranges, Survey
from tamcli.effects.namespace import namespace
from tamcli.formula.parser import Call, FormulaError, Node
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable
from tamcli.settings import SettingError, Settings

Extrapolation = Literal["continue", "constant", "linear", "saturation"]

MAX_WIDTH = 5_000
"""The most columns that an effect's arguments may ask for."""
Count = Annotated[int, Field(ge=1, le=MAX_WIDTH)]
EDGE = 1 + 1e-14
"""A row is outside the training range if |z| is above this: rounding alone can put one just past 1."""
MAX_DECAY = 100.0
"""A bump falls no further than exp(−this), since products of numbers near underflow are slow."""


class Effect(Settings, ABC):
    """A term's arguments, basis and penalty. What it learns from the data is a dict of arrays shared by all cells."""

    symbol: ClassVar[str]
    fixed: ClassVar[bool] = False
    """Whether it is one column whose coefficient is 1, whatever the data say."""

    inputs: tuple[InstanceOf[Variable], ...]
    ap: float | None = Field(None, ge=-100, le=30)
    extrapolate: Extrapolation | None = None

    @classmethod
    def arguments(cls) -> list[str]:
        """The names that a formula may set, in their positional order."""
        return [*(name for name in cls.model_fields if name not in Effect.model_fields), "ap", "extrapolate"]

    @classmethod
    def operands(cls, call: Call, scope: Scope, effect: Callable[[Node], "Effect"]) -> tuple[dict[str, Any], int]:
        """The fields that the leading positional arguments fill, and how many of those there are."""
        if not call.positional:
            raise FormulaError(call, f"{cls.symbol} needs a variable", f"Write {cls.symbol}(x).")
        return {"inputs": (cls.operand(call.positional[0], scope),)}, 1

    @classmethod
    def operand(cls, node: Node, scope: Scope) -> Variable:
        return scope.number(node)

    def learn(self, survey: Survey) -> Arrays:
        return {}

    @abstractmethod
    def width(self, learnt: Arrays) -> int: ...

    @abstractmethod
    def penalty(self, learnt: Arrays) -> Array:
        """S: (width, width), or (width,) if it is diagonal."""

    @property
    def has_units(self) -> bool:
        """Whether S is stated in an input's own units, so that it depends on each cell's range."""
        return False

    def cell_penalty(self, learnt: Arrays, ranges: Ranges) -> Array:
        """S, which is (C, width, width) if it has units."""
        return self.penalty(learnt)

    @abstractmethod
    def fill(self, learnt: Arrays, chunk: Chunk, out: Array) -> None:
        """Write the basis into the contiguous (width, n) `out`, which is the same kind of array as the chunk's."""

    def tables(self, learnt: Arrays) -> list[Array]:
        """For a wide basis with few distinct rows: (columns, codes) for each run of its columns, in order."""
        return []

    def codes(self, learnt: Arrays, chunk: Chunk) -> Array:
        """(tables, n) integers such that each run of the basis is table[:, code]."""
        raise NotImplementedError

    def unseen(self, learnt: Arrays, values: dict[Variable, Array]) -> Array | bool:
        """Which rows hold a level that training did not."""
        return False

    def __str__(self) -> str:
        return f"{self.symbol}({', '.join(map(str, self.inputs))})"


class Curve(Effect):
    """An effect of one number, whose basis b(z) extends past the training range as `extrapolate` says."""

    @property
    @abstractmethod
    def default_extrapolation(self) -> Extrapolation: ...

    @abstractmethod
    def basis(self, learnt: Arrays, z: Array, out: Array) -> None: ...

    @abstractmethod
    def slope(self, learnt: Arrays, z: Array) -> Array:
        """(width, n) db/dz."""

    def position(self, learnt: Arrays, chunk: Chunk) -> Array:
        return chunk.scaled(self.inputs[0])

    def fill(self, learnt: Arrays, chunk: Chunk, out: Array) -> None:
        self.extended(learnt, self.position(learnt, chunk), out)

    def extended(self, learnt: Arrays, z: Array, out: Array) -> None:
        """`basis`, inside the training range or out."""
        mode = self.extrapolate or self.default_extrapolation
        if mode == "continue":
            return self.basis(learnt, z, out)
        xp = namespace(z)
        edge = z.clip(-1, 1)
        self.basis(learnt, edge, out)
        if mode != "constant" and len(outside := xp.nonzero(abs(z) > EDGE)[0]):
            edge = edge[outside]
            out[:, outside] += self.slope(learnt, edge) * (edge * reach(mode, abs(z[outside]) - 1))
        return None


def check_width(width: int, blamed: str) -> None:
    """For a validator, where several arguments multiply."""
    if width > MAX_WIDTH:
        raise SettingError(f"this makes {width:,} columns, and the limit is {MAX_WIDTH:,}. Lower {blamed}.", blamed)


def reach(mode: Extrapolation, distance: Array) -> Array:
    """How far the edge's slope is followed, at this distance outside."""
    return distance if mode == "linear" else -namespace(distance).expm1(-2 * distance) / 2


def difference_penalty(width: int, order: int) -> Array:
    """ΔᵀΔ for differences of this order."""
    delta = np.diff(np.eye(width), order, axis=0)
    return delta.T @ delta
