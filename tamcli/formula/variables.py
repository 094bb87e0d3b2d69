"""Variables that read the row itself. Those that look back are in history.py."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array, distinct, pick
from tamcli.data.grid import Grid
from tamcli.data.panel import Panel
from tamcli.formula.parser import quoted
from tamcli.formula.rows import Rows
from tamcli.formula.transforms import TRANSFORMS


@dataclass(frozen=True)
class Source:
    """A column of the Panel, and when its values are known."""

    name: str
    ahead: bool = False
    """Whether it is known-future."""
    delay: int = 0
    issued: str | None = None
    transforms: tuple[str, ...] = ()

    def values(self, panel: Panel, as_issued: bool = False) -> Array:
        values = panel.columns[self.issued if as_issued and self.issued else self.name]
        for name in self.transforms:
            values = TRANSFORMS[name](values)
        return values

    def __str__(self) -> str:
        return (
            "".join(f"{name}(" for name in reversed(self.transforms)) + quoted(self.name) + ")" * len(self.transforms)
        )


class Variable(ABC):
    """A value for each row, from what was known at the row's origin. Equal variables are read once."""

    @abstractmethod
    def read(self, panel: Panel, rows: Rows) -> Array:
        """(n,) floats, NaN where there is nothing to read. A call may pass over the whole Panel, so batch the rows."""

    @property
    def per_origin(self) -> bool:
        """Whether forecasts of one time from different origins see different values."""
        return False

    @property
    def sources(self) -> tuple[Source, ...]:
        return ()

    @property
    def column(self) -> str | None:
        """The input whose values it passes on unchanged, so that a category stays one."""
        return None

    @property
    def cycle(self) -> tuple[float, float] | None:
        """Two values that are the same point of its cycle, if it has one."""
        return None

    @property
    def is_discrete(self) -> bool:
        """Whether `levels` can list its values, so that it may serve as a category or a group."""
        return self.column is not None

    def levels(self, panel: Panel, steps: range) -> Array:
        """The sorted values that it takes in the Panel, when forecasts are made for these steps."""
        return distinct(
            np.concatenate([s.values(panel, issued) for s in self.sources for issued in {False, bool(s.issued)}])
        )

    def lookback(self, grid: Grid) -> int:
        """The steps of history that it needs, counting the origin."""
        return 0


@dataclass(frozen=True)
class Static(Variable):
    name: str

    def read(self, panel: Panel, rows: Rows) -> Array:
        return panel.statics[self.name][rows.series]

    @property
    def column(self) -> str:
        return self.name

    def levels(self, panel: Panel, steps: range) -> Array:
        return distinct(panel.statics[self.name])

    def __str__(self) -> str:
        return quoted(self.name)


@dataclass(frozen=True)
class OfSource(Variable):
    """A variable that reads one column."""

    source: Source

    @property
    def sources(self) -> tuple[Source, ...]:
        return (self.source,)

    @property
    def column(self) -> str | None:
        return None if self.source.transforms else self.source.name


@dataclass(frozen=True)
class Current(OfSource):
    """A known-future input at the forecast time."""

    def read(self, panel: Panel, rows: Rows) -> Array:
        position = panel.position(rows.series, rows.time)
        return pick(self.source.values(panel, as_issued=True), position, rows.time >= panel.first[rows.series])

    def __str__(self) -> str:
        return str(self.source)


@dataclass(frozen=True)
class Given(Variable):
    """A value that comes with the rows, such as `forecast` in a layer's formula."""

    name: str

    def read(self, panel: Panel, rows: Rows) -> Array:
        return rows.given[self.name]

    @property
    def per_origin(self) -> bool:
        return True

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Step(Variable):
    def read(self, panel: Panel, rows: Rows) -> Array:
        return rows.step.astype(np.float64)

    @property
    def per_origin(self) -> bool:
        return True

    @property
    def is_discrete(self) -> bool:
        return True

    def levels(self, panel: Panel, steps: range) -> Array:
        return np.array(steps, np.float64)

    def __str__(self) -> str:
        return "step"


@dataclass(frozen=True)
class Transformed(Variable):
    transform: str
    inner: Variable

    def read(self, panel: Panel, rows: Rows) -> Array:
        return TRANSFORMS[self.transform](self.inner.read(panel, rows))

    @property
    def per_origin(self) -> bool:
        return self.inner.per_origin

    @property
    def sources(self) -> tuple[Source, ...]:
        return self.inner.sources

    def lookback(self, grid: Grid) -> int:
        return self.inner.lookback(grid)

    def __str__(self) -> str:
        return f"{self.transform}({self.inner})"
