"""Which of a series' states each row belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.errors import SpecError
from tamcli.formula.grouping import Grouping
from tamcli.formula.parser import FormulaError, parse_value
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Step, Variable
from tamcli.settings import SettingError
from tamcli.stack.walk import Walk

USUAL_VALUES = 12_000_000
"""The default streams keep a layer's state under about this many numbers."""
MAX_VALUES = 250_000_000


def parse_by(by: Sequence[str] | None, scope: Scope) -> list[Variable] | None:
    try:
        return None if by is None else list(dict.fromkeys(scope.discrete(parse_value(text)) for text in by))
    except FormulaError as error:
        if error.leaks:
            raise
        fault, *_, fix = str(error).splitlines()
        raise SettingError(f"{fault}. {fix.strip(' ^')}", "by") from None


@dataclass(frozen=True)
class Streams:
    """A stream is one series and one group: a value of the grouping, or else a band of steps."""

    grouping: Grouping
    bands: Array | None = None
    """(steps,) each step's band."""

    @classmethod
    def learn(cls, by: Sequence[Variable] | None, inherited: Sequence[Variable], walk: Walk, size: int) -> Self:
        """`size` is how many numbers a stream's state holds.

        A target teaches a stream once, by its newest forecast. So where horizons overlap, the base's groups would
        learn from the first step alone, and the default is then a stream for each step.
        """
        job = walk.job
        grouping = Grouping.learn(inherited if by is None else by, job, walk.panel)
        affordable = max(1, USUAL_VALUES // (max(walk.known_series, walk.panel.whole.count) * size))
        overlap = job.interval < job.grid.steps(job.scope.horizon)
        streams = cls(grouping)
        if by is None and (overlap or list(inherited) in ([], [Step()]) or grouping.count > affordable):
            streams = cls(Grouping((), ()), step_bands(len(job.steps), affordable))
        refuse_if_too_large(walk.known_series * streams.count, size)
        return streams

    @classmethod
    def restore(cls, by: Sequence[Variable] | None, inherited: Sequence[Variable], learnt: Arrays) -> Self:
        if "bands" in learnt:
            return cls(Grouping((), ()), learnt["bands"])
        return cls(Grouping.restore(inherited if by is None else by, learnt))

    def arrays(self) -> Arrays:
        own = self.grouping.arrays() if self.bands is None else {"bands": self.bands}
        return own | {"streams": np.array(self.count)}

    @property
    def count(self) -> int:
        """For each series."""
        return max(1, self.grouping.count) if self.bands is None else int(self.bands[-1]) + 1

    def of(self, walk: Walk) -> tuple[Array, Array]:
        """(n,) each row's group and stream; -1 if its value was not seen in training."""
        rows = walk.rows
        group = self.grouping.of(walk.panel, rows) if self.bands is None else self.bands[rows.step - walk.job.steps[0]]
        return group, np.where(group < 0, -1, walk.ids * self.count + group)


def step_bands(steps: int, most: int) -> Array:
    """(steps,) up to `most` bands of consecutive steps, narrowest at first, where steps differ most."""
    if steps <= most:
        return np.arange(steps)
    return np.unique((np.sqrt(np.arange(steps) / steps) * most).astype(np.int64), return_inverse=True)[1]


def refuse_if_too_large(streams: int, size: int) -> None:
    if streams * size > MAX_VALUES:
        raise SpecError(
            f"A layer would keep {size:,} numbers for each of {streams:,} streams; the limit is {MAX_VALUES:,} in all. "
            "Give it a shorter window, a smaller formula or fewer groups in by."
        )
