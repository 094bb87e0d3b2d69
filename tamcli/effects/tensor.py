"""te(effect, effect, ...): an interaction, as the row-wise Kronecker product of its margins."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from pydantic import InstanceOf

from tamcli.data.arrays import Array, Arrays, nested, within
from tamcli.effects.base import Effect
from tamcli.effects.inputs import Chunk, Ranges, Survey
from tamcli.effects.namespace import empty, namespace
from tamcli.formula.parser import Call, FormulaError, Node
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable


class Tensor(Effect):
    symbol = "te"

    margins: tuple[InstanceOf[Effect], ...]

    @classmethod
    def arguments(cls) -> list[str]:
        return ["ap", "extrapolate"]

    @classmethod
    def operands(cls, call: Call, scope: Scope, effect: Callable[[Node], Effect]) -> tuple[dict[str, Any], int]:
        if len(call.positional) < 2:
            raise FormulaError(call, "te needs at least two effects", "Write te(s(x), c(g)).")
        margins = tuple(map(effect, call.positional))
        for node, margin in zip(call.positional, margins, strict=True):
            if margin.fixed:
                raise FormulaError(node, f"{margin} has no coefficient to vary", "Use l() inside te.")
        inputs = dict.fromkeys(variable for margin in margins for variable in margin.inputs)
        return {"margins": margins, "inputs": tuple(inputs)}, len(margins)

    def learn(self, survey: Survey) -> Arrays:
        return nested({f"margin{i}": margin.learn(survey) for i, margin in enumerate(self.margins)})

    def width(self, learnt: Arrays) -> int:
        return math.prod(margin.width(own) for margin, own in self._margins(learnt))

    def penalty(self, learnt: Arrays) -> Array:
        return self._kronecker_sum([margin.penalty(own) for margin, own in self._margins(learnt)])

    @property
    def has_units(self) -> bool:
        return any(margin.has_units for margin in self.margins)

    def cell_penalty(self, learnt: Arrays, ranges: Ranges) -> Array:
        return self._kronecker_sum([margin.cell_penalty(own, ranges) for margin, own in self._margins(learnt)])

    def _kronecker_sum(self, penalties: list[Array]) -> Array:
        """Σᵢ I ⊗ … ⊗ Sᵢ ⊗ … ⊗ I."""
        blocks = [10.0 ** (margin.ap or 0) * block for margin, block in zip(self.margins, penalties, strict=True)]
        diagonal = all(block.ndim == 1 for block in blocks)
        blocks = [np.diag(block) if block.ndim == 1 and not diagonal else block for block in blocks]
        identities = [np.ones(len(block)) if diagonal else np.eye(block.shape[-1]) for block in blocks]
        return sum(reduce(np.kron, [*identities[:i], block, *identities[i + 1 :]]) for i, block in enumerate(blocks))

    def fill(self, learnt: Arrays, chunk: Chunk, out: Array) -> None:
        n = out.shape[1]
        bases = []
        for margin, own in self._margins(learnt):
            bases.append(empty((margin.width(own), n), out))
            margin.fill(own, chunk, bases[-1])
        leading = reduce(lambda left, right: (left[:, None] * right).reshape(-1, n), bases[:-1])
        namespace(out).multiply(leading[:, None], bases[-1], out=out.reshape(len(leading), -1, n))

    def unseen(self, learnt: Arrays, values: dict[Variable, Array]) -> Array:
        return reduce(np.logical_or, [margin.unseen(own, values) for margin, own in self._margins(learnt)])

    def _margins(self, learnt: Arrays) -> list[tuple[Effect, Arrays]]:
        """With te's own `extrapolate` wherever a margin sets none."""
        return [
            (
                margin.model_copy(update={"extrapolate": margin.extrapolate or self.extrapolate}),
                within(learnt, f"margin{i}"),
            )
            for i, margin in enumerate(self.margins)
        ]

    def __str__(self) -> str:
        return f"te({', '.join(map(str, self.margins))})"
