"""The series that stand in for all, where there are too many to learn what they share from at once.

Which they are depends only on the data that is known when training ends: never on its blocks, nor on later rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tamcli.data.arrays import Array, Arrays, distinct
from tamcli.data.blocks import Blocks
from tamcli.data.fences import sizes
from tamcli.data.keys import key_hashes, number_series
from tamcli.data.panel import Panel, joined
from tamcli.models.crowd import Crowd, Result
from tamcli.runtime.store import Kept, Store

SAMPLE_VALUES = 10_000_000
"""As `sizes` counts them. Up to half as much again is not sampled."""
LEAST_SERIES = 20
"""More than a network would learn by name."""
MOST_LEVELS = 1000
"""The distinct values of a number that are listed for all the series. Of more, only the least and the greatest are."""


def choose_sample(data: Blocks, steps: int) -> Array:
    """(S,) by a hash of the keys, so that tomorrow's fit draws nearly the same."""
    values = sizes(data.schema, data.last - data.first + 1, steps)
    chosen = np.ones(data.count, bool)
    if values.sum() > 1.5 * SAMPLE_VALUES and data.count > LEAST_SERIES:
        order = np.argsort(key_hashes(data.keys))
        chosen[order[max(LEAST_SERIES, np.searchsorted(np.cumsum(values[order]), SAMPLE_VALUES) + 1) :]] = False
    return chosen


def gather(data: Blocks, chosen: Array, store: Store) -> tuple[Kept[Panel], Array]:
    """The chosen series as one Panel, and the place in the data of each."""
    if len(data) == 1 and chosen.all():
        return data.blocks[0].panel, np.arange(data.count)
    parts = list(
        data.map("Sampling", lambda panel, own: store.keep(panel.select(np.flatnonzero(own))), data.split(chosen))
    )
    places = np.flatnonzero(chosen)
    order = np.argsort(number_series(data.keys, places)[1])
    return data.executor.run(lambda: store.keep(joined([part() for part in parts]))), places[order]


@dataclass(frozen=True)
class Many(Crowd):
    """All the series as they were at their `end`."""

    data: Blocks
    end: Array
    sample: Kept[Panel]

    @classmethod
    def until(cls, data: Blocks, end: Array, sample: Kept[Panel], places: Array, store: Store) -> "Many":
        listed = list(data.map("Listing levels", lambda panel, end: _listed(panel.until(end)), data.split(end)))
        spans = data.first, np.maximum(np.minimum(data.last, end) - data.first + 1, 0)
        own_end = end[places]
        return cls(
            data, end, data.executor.run(lambda: store.keep(_catalogued(sample().until(own_end), listed, *spans)))
        )

    def on_sample(self, work: Callable[[Panel], Result]) -> Result:
        sample = self.sample
        return self.data.executor.run(lambda: work(sample()))

    def on_blocks(self, work: Callable[[Panel], Result]) -> Iterator[Result]:
        return self.data.map("Adding up", partial(_until, work), self.data.split(self.end))


def _until(work: Callable[[Panel], Result], panel: Panel, end: Array) -> Result:
    return work(panel.until(end))


def _listed(panel: Panel) -> tuple[Arrays, set[str]]:
    """Each column's distinct values, and the columns that have too many, of which only the extremes are given."""
    values, many = {name: distinct(column) for name, column in panel.statics.items()}, set()
    for name, column in panel.columns.items():
        # A glance settles it for most numbers.
        found = distinct(column[: 20 * MOST_LEVELS])
        found = distinct(column) if _is_listed(panel, name, found) else found
        if not _is_listed(panel, name, found):
            found = np.array([np.nanmin(column), np.nanmax(column)])
            many.add(name)
        values[name] = found
    return values, many


def _is_listed(panel: Panel, name: str, found: Array) -> bool:
    return len(found) <= MOST_LEVELS or any(name in (one, panel.schema.inputs[one].issued) for one in panel.levels)


def _catalogued(sample: Panel, listed: list[tuple[Arrays, set[str]]], first: Array, lengths: Array) -> Panel:
    values = {name: distinct(np.concatenate([own[name] for own, _ in listed])) for name in listed[0][0]}
    columns = {name: values[name] for name in sample.columns}
    for name, found in columns.items():
        if any(name in many for _, many in listed) or not _is_listed(sample, name, found):
            columns[name] = np.append(sample.columns[name], found[[0, -1]])
    statics = {name: values[name] for name in sample.statics}
    return replace(sample, catalogue=replace(sample, first=first, lengths=lengths, columns=columns, statics=statics))
