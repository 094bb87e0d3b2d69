"""What the effects of several numbers share."""

from abc import abstractmethod
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from pydantic import Field

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.base import EDGE, Effect, reach
from tamcli.effects.inputs import Chunk
from tamcli.effects.namespace import namespace
from tamcli.formula.parser import Call, Constant, FormulaError, Node, Word, parse_value
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable

MAX_INPUTS = 200


class Joint(Effect):
    """A seeded random basis of one number or more, which are positional or listed as `others='a|b'`."""

    seed: int = Field(42, ge=0, lt=2**63)
    others: str | None = None

    @classmethod
    def arguments(cls) -> list[str]:
        return sorted(super().arguments(), key=lambda name: name in Joint.model_fields)

    @classmethod
    def operands(cls, call: Call, scope: Scope, effect: Callable[[Node], Effect]) -> tuple[dict[str, Any], int]:
        super().operands(call, scope, effect)
        nodes = list(takewhile(lambda node: not isinstance(node, Constant), call.positional))
        inputs: list[Variable] = []
        for node in [*nodes, *_listed(call.keyword("others"))]:
            if (variable := scope.number(node)) in inputs:
                raise FormulaError(node, f"{variable} is given twice", "Remove one.")
            if len(inputs) == MAX_INPUTS:
                raise FormulaError(node, f"{cls.symbol} takes at most {MAX_INPUTS} inputs", "Remove some.")
            inputs.append(variable)
        return {"inputs": tuple(inputs)}, len(nodes)


class Surface(Joint):
    """A smooth basis b(z) of a point z. Outside the training box, the default is its value at the nearest edge."""

    @abstractmethod
    def basis(self, learnt: Arrays, z: Array, out: Array) -> None:
        """z is (inputs, n)."""

    @abstractmethod
    def slope(self, learnt: Arrays, z: Array, direction: Array) -> Array:
        """(width, n) the derivative of b on leaving z along the unit vectors `direction`."""

    def position(self, chunk: Chunk) -> Array:
        columns = [chunk.scaled(variable) for variable in self.inputs]
        return namespace(columns[0]).stack(columns)

    def fill(self, learnt: Arrays, chunk: Chunk, out: Array) -> None:
        z = self.position(chunk)
        xp = namespace(z)
        edge = z if self.extrapolate == "continue" else z.clip(-1, 1)
        self.basis(learnt, edge, out)
        if self.extrapolate in ("linear", "saturation") and len(outside := xp.nonzero((abs(z) > EDGE).any(0))[0]):
            edge, beyond = edge[:, outside], (z - edge)[:, outside]
            distance = xp.sqrt((beyond * beyond).sum(0))
            out[:, outside] += self.slope(learnt, edge, beyond / distance) * reach(self.extrapolate, distance)


def unquoted(node: Node) -> Node:
    """A variable that may be written in quotes. A bare name keeps its place in the formula, for errors to point at."""
    if not isinstance(node, Constant) or not isinstance(node.value, str):
        return node
    if "(" in node.value:
        return parse_value(node.value)
    return Word(node.formula, node.start, node.stop, node.value.strip().strip("`"))


def _listed(others: Node | None) -> list[Node]:
    if others is None or others.text.lower() == "none":
        return []
    if not isinstance(others, Constant) or not isinstance(others.value, str):
        raise FormulaError(others, "others is a list in quotes", "Write others='a|b'.")
    nodes, start = [], others.start + 1
    for piece in others.value.split("|"):
        nodes.append(unquoted(Constant(others.formula, start, start + len(piece), piece)))
        start += len(piece) + 1
    return nodes
