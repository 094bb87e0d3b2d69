"""The values of `| group, group`, numbered."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tamcli.data.arrays import Array, Arrays, lookup
from tamcli.data.panel import Panel
from tamcli.errors import SpecError
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.formula.variables import Variable

MAX_GROUPS = 1_000_000


@dataclass(frozen=True)
class Grouping:
    variables: Sequence[Variable]
    levels: Sequence[Array]

    @classmethod
    def learn(cls, variables: Sequence[Variable], job: Job, panel: Panel) -> Self:
        grouping = cls(variables, [variable.levels(panel.whole, job.steps) for variable in variables])
        if grouping.count > MAX_GROUPS:
            names = ", ".join(map(str, variables))
            raise SpecError(
                f"Grouping by {names} makes {grouping.count:,} groups; the limit is {MAX_GROUPS:,}. Use fewer."
            )
        return grouping

    @classmethod
    def restore(cls, variables: Sequence[Variable], learnt: Arrays) -> Self:
        return cls(variables, [learnt[f"group{i}"] for i in range(len(variables))])

    def arrays(self) -> Arrays:
        return {f"group{i}": levels for i, levels in enumerate(self.levels)}

    @property
    def count(self) -> int:
        return math.prod(len(levels) for levels in self.levels)

    def of(self, panel: Panel, rows: Rows) -> Array:
        """(n,) each row's group, or -1 if a value is missing or was not seen in training."""
        group = np.zeros(len(rows), np.int64)
        for variable, levels in zip(self.variables, self.levels, strict=True):
            level = lookup(levels, variable.read(panel, rows))
            group = np.where((level < 0) | (group < 0), -1, group * len(levels) + level)
        return group
