"""What the engine asks of a layer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable
from tamcli.models.forecast import Forecast
from tamcli.settings import Name, Names, Settings
from tamcli.stack.walk import Walk


@dataclass(frozen=True)
class Outline:
    """What is known of a model or a layer before any data: what the layers that read it can build on."""

    name: str
    groups: Sequence[Variable]
    part_names: Sequence[str]
    weight_names: Sequence[str] = ()


@dataclass(frozen=True)
class Reading:
    """A model or layer that a layer reads, with its finite forecasts for the walk's rows."""

    outline: Outline
    forecast: Forecast

    @property
    def asleep(self) -> Array:
        """(n,) where it has no forecast of its own, only the engine's fallback."""
        fallback = self.forecast.fallback
        return np.zeros(len(self.forecast.point), bool) if fallback is None else fallback


class Layer(Settings, ABC):
    """A layer's settings. It keeps two dicts of arrays, both stored in the model file.

    What it `learnt` in the warm-up is fixed, and is all that series may share. Its `state` moves with every truth, and
    each array in it has one entry for each series along its first axis.
    """

    mixes: ClassVar[bool] = False
    """Whether it reads several entries, by default all those before it."""
    corrects_drift: ClassVar[bool] = False
    """Whether its state describes one fit of the models, so that it must be rebuilt when they are fitted again."""
    per_series: ClassVar[tuple[str, ...]] = ()
    """The names, after any `/`, of the learnt arrays that are indexed by series. None may depend on another series."""

    kind: str
    name: Name | None = None
    of: Names | None = None

    def variables(self, scope: Scope, reads: Sequence[Outline]) -> Sequence[Variable]:
        """What it reads from the data. Called when the spec loads, so this is also where wrong settings are refused."""
        return ()

    def outline(self, name: str, scope: Scope, reads: Sequence[Outline]) -> Outline:
        return Outline(name, reads[0].groups, reads[0].part_names)

    @property
    def adds_up(self) -> bool:
        """Whether it forecasts a hierarchy's leaves, and leaves the engine to sum them."""
        return False

    @property
    def needs_parts(self) -> bool:
        return False

    @abstractmethod
    def fit(self, walk: Walk, reads: Sequence[Reading]) -> tuple[Arrays, Arrays, Forecast]:
        """What it learnt, its state, and its forecasts, from the warm-up's out-of-sample walk, which may be empty."""

    def fit_block(self, shared: Arrays, walk: Walk, reads: Sequence[Reading]) -> tuple[Arrays, Arrays, Forecast]:
        """As `fit`, for one block of series, given what `fit` learnt from a sample of them all."""
        own = self.learn_block(walk, reads) if any(map(self._is_per_series, shared)) else {}
        learnt = shared | {name: values for name, values in own.items() if self._is_per_series(name)}
        state = self.start(learnt, walk.known_series)
        return learnt, state, self.run(learnt, state, walk, reads)

    def learn_block(self, walk: Walk, reads: Sequence[Reading]) -> Arrays:
        """At least the arrays that are `per_series`."""
        return self.fit(walk, reads)[0]

    def _is_per_series(self, name: str) -> bool:
        return name.rpartition("/")[2] in self.per_series

    @abstractmethod
    def start(self, learnt: Arrays, count: int) -> Arrays:
        """The state of `count` series that have no past."""

    @abstractmethod
    def run(self, learnt: Arrays, state: Arrays, walk: Walk, reads: Sequence[Reading]) -> Forecast:
        """Its forecasts for the walk's rows, moving `state` along in place."""
