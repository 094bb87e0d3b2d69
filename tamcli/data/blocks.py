"""All the series, as Panels of a block each that are read only where they are worked on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, stable_order, starts_of
from tamcli.data.fences import Fences
from tamcli.data.grid import Grid
from tamcli.data.panel import Panel
from tamcli.data.schema import Schema
from tamcli.runtime.executor import Executor, Threads
from tamcli.runtime.store import Kept, Memory, Store

Result = TypeVar("Result")


@dataclass(frozen=True)
class Block:
    """A Panel, and what is known of it without reading it."""

    panel: Kept[Panel]
    schema: Schema
    grid: Grid
    time_type: pl.DataType
    categories: list[str]
    keys: pl.DataFrame
    spans: Array
    """(3, S) each series' first time, its last, and that of its newest target."""

    @classmethod
    def of(cls, panel: Panel, kept: Kept[Panel]) -> Self:
        spans = np.stack([panel.first, panel.last, panel.last_target])
        return cls(kept, panel.schema, panel.grid, panel.time_type, list(panel.levels), panel.keys, spans)


class Blocks:
    """The series are numbered block by block. Only their keys and spans are held here."""

    def __init__(self, blocks: Sequence[Block], fences: Fences, executor: Executor, store: Store) -> None:
        self.blocks, self.fences, self.executor, self._store = blocks, fences, executor, store
        self.schema, self.grid, self.time_type = blocks[0].schema, blocks[0].grid, blocks[0].time_type
        self.categories = blocks[0].categories
        self.first, self.last, self.last_target = np.hstack([block.spans for block in blocks])
        self.count = len(self.first)
        self.starts = starts_of([block.spans.shape[1] for block in blocks])

    @classmethod
    def whole(cls, panel: Panel, executor: Executor | None = None) -> Self:
        """One block, however large."""
        executor = executor or Threads()
        return cls([Block.of(panel, Memory().keep(panel))], Fences.around(panel.keys), executor, Memory())

    @classmethod
    def cut(cls, panel: Panel, fences: Fences, executor: Executor) -> Self:
        """A Panel in memory, in the blocks that the fences part it into."""
        if not fences.heads:
            return cls.whole(panel, executor)
        number = fences.locate(panel.keys)
        order, blocks = stable_order(number), []
        for start, stop in pairwise(starts_of(np.bincount(number))):
            series = order[start:stop]
            some = slice(series[0], series[-1] + 1) if np.ptp(series) < len(series) else series
            part = panel.select(some).renumbered()
            blocks.append(Block.of(part, Memory().keep(part)))
        return cls(blocks, fences, executor, Memory())

    def __len__(self) -> int:
        return len(self.blocks)

    @cached_property
    def keys(self) -> pl.DataFrame:
        return pl.concat(block.keys for block in self.blocks)

    @property
    def slices(self) -> list[slice]:
        """Each block's series."""
        return [slice(start, stop) for start, stop in pairwise(self.starts.tolist())]

    def places(self, fences: Fences) -> list[int]:
        """The range that each block lies in, of fences that none lies across."""
        places: list[int] = fences.locate(self.keys[self.starts[:-1]] if self.keys.width else self.keys).tolist()
        return places

    def split(self, values: Any) -> list[Any]:
        """Something with an entry for each series, by block."""
        return [values[some] for some in self.slices]

    def map(self, label: str, work: Callable[..., Result], *arguments: Sequence[Any]) -> Iterator[Result]:
        """`work` of each block's Panel, and of its entry in each of the arguments."""
        items = list(zip([block.panel for block in self.blocks], *arguments, strict=True))
        return self.executor.map(label, partial(_on_panel, work), items)

    def newest_by(self, time: int) -> Array:
        if time >= self.last_target.max():
            return self.last_target
        return np.concatenate(list(self.map("Reading", partial(Panel.newest_by, time=time))))

    def in_order(self, frames: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
        """The blocks' rows as one frame, sorted by series."""
        joined, keys = pl.concat(frames, parallel=False), pl.nth(range(self.keys.width))
        # Keys of another type than the model's, or of an Enum, may sort otherwise than the blocks do.
        is_sorted = len(self) == 1 or self.keys.sort(keys).equals(self.keys)
        return joined if is_sorted else joined.sort(keys, maintain_order=True)


def _on_panel(work: Callable[..., Result], item: tuple[Any, ...]) -> Result:
    return work(item[0](), *item[1:])
