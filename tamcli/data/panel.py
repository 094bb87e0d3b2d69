"""The data once validated: sorted, on a regular grid, contiguous for each series, with gaps as NaN."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, Arrays, ranges, starts_of
from tamcli.data.grid import Grid
from tamcli.data.keys import number_series, recode
from tamcli.data.schema import Schema

NEVER = -(2**60)
"""The time of something that has not happened: earlier than any other."""


class Spans(Protocol):
    """When each series runs, which is known of Blocks as it is of a Panel."""

    @property
    def schema(self) -> Schema: ...
    @property
    def grid(self) -> Grid: ...
    @property
    def count(self) -> int: ...
    @property
    def first(self) -> Array: ...
    @property
    def last(self) -> Array: ...
    @property
    def last_target(self) -> Array: ...
    def newest_by(self, time: int) -> Array: ...


@dataclass(frozen=True)
class Panel:
    """S series laid end to end in N positions. Arrays may share memory with the user's frame: never write to them."""

    schema: Schema
    grid: Grid
    time_type: pl.DataType
    keys: pl.DataFrame
    """(S, keys), sorted; without columns for a lone series."""
    ids: Array
    """(S,) each series' number in the fitted model, which is what models and layers index their arrays by."""
    first: Array
    """(S,) the time at each series' first position."""
    lengths: Array
    """(S,) which may be 0."""
    columns: Arrays
    """(N,) floats: the target, the inputs that vary, and the weight."""
    statics: Arrays
    """(S,) floats."""
    levels: dict[str, list[str]]
    """For each categorical input, the text of each code."""
    catalogue: "Panel | None" = None
    """In a sample of the series: the spans of all of them, and in each column only the distinct values of all."""

    @property
    def whole(self) -> "Panel":
        """Where to learn which values occur, and how many series there are."""
        return self.catalogue or self

    @property
    def share(self) -> float:
        """Its part of the rows of the `whole`."""
        return len(self.target) / max(1, int(self.catalogue.lengths.sum())) if self.catalogue else 1.0

    @property
    def count(self) -> int:
        return len(self.first)

    @property
    def target(self) -> Array:
        return self.columns[self.schema.target_name]

    @cached_property
    def starts(self) -> Array:
        return starts_of(self.lengths)

    @cached_property
    def last(self) -> Array:
        return self.first + self.lengths - 1

    @property
    def series(self) -> Array:
        """(N,) the series at each position."""
        return np.repeat(np.arange(self.count), self.lengths)

    @property
    def times(self) -> Array:
        """(N,) the time at each position."""
        return ranges(self.first, self.lengths)

    def position(self, series: Array, time: Array) -> Array:
        """Meaningful only for times from the series' `first` to its `last`."""
        return (self.starts[:-1] - self.first)[series] + time

    def newest_target(self, series: Array, time: Array) -> Array:
        """The time of the newest target at or before `time`, or NEVER."""
        position = self.position(series, np.minimum(time, self.last[series]))
        if self._observed is not None:
            position = np.append(-1, self._observed)[np.searchsorted(self._observed, position, side="right")]
        age = position - self.starts[series]
        return np.where(age >= 0, self.first[series] + age, NEVER)

    def newest_by(self, time: int) -> Array:
        """(S,) as `newest_target`, for every series."""
        return self.newest_target(np.arange(self.count), np.full(self.count, time))

    @cached_property
    def last_target(self) -> Array:
        return self.newest_target(np.arange(self.count), self.last)

    @cached_property
    def target_counts(self) -> Array:
        """(S,) of the targets that are known."""
        return self.lengths if self._observed is None else np.diff(np.searchsorted(self._observed, self.starts))

    @cached_property
    def target_extremes(self) -> Array:
        """(2, S) the least and the greatest; NaN where there is none."""
        return np.array([self.reduce(extreme, self.target, np.nan) for extreme in (np.fmin, np.fmax)])

    @cached_property
    def _observed(self) -> Array | None:
        """The positions that have a target; None if all do."""
        missing = np.isnan(self.target)
        return np.flatnonzero(~missing) if missing.any() else None

    def reduce(self, operation: np.ufunc, values: Array, empty: float) -> Array:
        """(S,) a reduction of the (N,) values over each series."""
        result = np.full(self.count, empty, np.result_type(values, empty))
        if (some := self.lengths > 0).any():
            result[some] = operation.reduceat(values, self.starts[:-1][some], dtype=result.dtype)
        return result

    def select(self, series: slice | Array) -> Self:
        """Some of the series; a slice copies nothing."""
        if isinstance(series, slice):
            positions = slice(self.starts[series.start], self.starts[series.stop])
        else:
            positions = ranges(self.starts[series], self.lengths[series])
        return replace(
            self,
            keys=self.keys[series] if self.keys.width else self.keys,
            ids=self.ids[series],
            first=self.first[series],
            lengths=self.lengths[series],
            columns={name: values[positions] for name, values in self.columns.items()},
            statics={name: values[series] for name, values in self.statics.items()},
        )

    def renumbered(self) -> Self:
        ids = np.arange(self.count)
        return self if (self.ids == ids).all() else replace(self, ids=ids)

    def ending(self, last: Array) -> Self:
        """Each series cut, or padded with NaN, to end at its time in `last`."""
        lengths = np.maximum(last - self.first + 1, 0)
        if (lengths == self.lengths).all():
            return self
        kept = np.minimum(lengths, self.lengths)
        source, place = _leading(kept, self.lengths), _leading(kept, lengths)
        columns = {name: spread(values[source], place, int(lengths.sum())) for name, values in self.columns.items()}
        return replace(self, lengths=lengths, columns=columns)

    def until(self, origin: Array) -> Self:
        """What had happened, and had been published, at each series' origin."""
        cut = self.ending(np.minimum(origin, self.last))
        unpublished = {
            name: np.where(cut.times > np.repeat(origin - entry.delay, cut.lengths), np.nan, cut.columns[name])
            for name, entry in self.schema.inputs.items()
            if entry.delay
        }
        return replace(cut, columns=cut.columns | unpublished) if unpublished else cut

    def with_levels(self, wanted: dict[str, list[str]]) -> Self:
        """With categories numbered as in `wanted`, and any others after those."""
        columns, statics, levels = dict(self.columns), dict(self.statics), dict(self.levels)
        for name in wanted:
            if levels[name] != wanted[name]:
                holder = statics if name in statics else columns
                issued = self.schema.inputs[name].issued if name in self.schema.inputs else None
                if issued and issued not in wanted:
                    columns[issued], _ = recode(columns[issued], levels[name], wanted[name])
                holder[name], levels[name] = recode(holder[name], levels[name], wanted[name])
        return self if levels == self.levels else replace(self, columns=columns, statics=statics, levels=levels)

    def name(self, series: int) -> str:
        """A series as messages show it."""
        return series_name(self.keys, series)


def joined(panels: Sequence[Panel]) -> Panel:
    """The series of Panels with the same levels, sorted and numbered anew."""
    first = panels[0]
    if len(panels) == 1:
        return first.renumbered()
    keys = pl.concat(panel.keys for panel in panels)
    panel = replace(
        first,
        keys=keys,
        ids=np.arange(keys.height),
        first=np.concatenate([panel.first for panel in panels]),
        lengths=np.concatenate([panel.lengths for panel in panels]),
        columns={name: np.concatenate([panel.columns[name] for panel in panels]) for name in first.columns},
        statics={name: np.concatenate([panel.statics[name] for panel in panels]) for name in first.statics},
    )
    places = number_series(keys, panel.ids)[1]
    return panel if (places == panel.ids).all() else panel.select(np.argsort(places)).renumbered()


def series_name(keys: pl.DataFrame, series: int) -> str:
    if not keys.width:
        return "the series"
    own = keys.row(int(series), named=True)
    return ", ".join(f"{key}={'all' if value is None else value}" for key, value in own.items())


def spread(values: Array, positions: Array | slice, size: int) -> Array:
    """The values at these positions among `size`, with NaN between."""
    if isinstance(positions, slice) and len(values) == size:
        return values
    result = np.full(size, np.nan)
    result[positions] = values
    return result


def _leading(counts: Array, lengths: Array) -> Array | slice:
    """Selects the first `counts` of each of some runs of `lengths`."""
    if (counts[:-1] == lengths[:-1]).all():
        return slice(0, int(counts.sum()))
    return np.repeat(np.tile([True, False], len(counts)), np.column_stack([counts, lengths - counts]).ravel())
