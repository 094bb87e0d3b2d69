"""Training on more series than are held at once: what they share is learnt once, and each block learns its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from tamcli.data.arrays import Arrays
from tamcli.data.panel import Panel

Result = TypeVar("Result")


class Crowd(ABC):
    """The series to train on. Work is sent to where their rows are, and only its result comes back."""

    @abstractmethod
    def on_sample(self, work: Callable[[Panel], Result]) -> Result:
        """The sample does not depend on the blocks. Its `whole` tells of all the series."""

    @abstractmethod
    def on_blocks(self, work: Callable[[Panel], Result]) -> Iterator[Result]: ...


@dataclass(frozen=True)
class Few(Crowd):
    """Series that are held at once, and so are their own sample and their only block."""

    panel: Panel

    def on_sample(self, work: Callable[[Panel], Result]) -> Result:
        return work(self.panel)

    def on_blocks(self, work: Callable[[Panel], Result]) -> Iterator[Result]:
        yield work(self.panel)


@dataclass(frozen=True)
class Fitting:
    shared: Arrays
    own: Callable[[Panel], Arrays] = lambda block: {}
    """What a block's series learn for themselves, which adds to the shared arrays or takes their place.

    A scalar under "skipped", here or there, counts training rows left out for a missing input.
    """

    def of(self, block: Panel) -> Arrays:
        return self.shared | self.own(block)
