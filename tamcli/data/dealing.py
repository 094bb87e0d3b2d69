"""Data too large to hold, dealt into blocks of series. However its rows lie, each is read twice and written twice.

A census of each chunk finds the series and the times. That settles the grid and the fences; each chunk is then dealt
among the blocks, and each block's shares become its Panel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, run_starts, stable_order, starts_of
from tamcli.data.blocks import Block, Blocks
from tamcli.data.build import Whole, without_skipped
from tamcli.data.feeds import Feed
from tamcli.data.fences import Fences
from tamcli.data.grid import Grid
from tamcli.data.keys import as_text, key_runs, number_series
from tamcli.data.panel import NEVER, Panel
from tamcli.data.reading.load import Source, load
from tamcli.data.schema import Schema
from tamcli.data.times import index_times
from tamcli.errors import DataError, Problem
from tamcli.runtime.executor import Executor
from tamcli.runtime.progress import note
from tamcli.runtime.store import Kept, Scratch

Types = dict[str, pl.DataType]


@dataclass(frozen=True)
class Recipe:
    """How the rows of some series become their Panel."""

    schema: Schema
    build: Callable[[list[pl.DataFrame], Whole], Panel]
    """From a frame for each feed."""
    sizes: Callable[[Grid, Array], Array]
    """Of series of these lengths."""
    grid: Grid | None = None
    fences: Fences | None = None
    """A fitted model's, which no block may lie across."""


@dataclass(frozen=True)
class _Census:
    series: pl.DataFrame
    """The keys as text under their places, then each series' `rows`, and its `first` and `last` time."""
    times: pl.DataFrame
    """Each `time`, and whether it `has_target`."""


@dataclass(frozen=True)
class _Share:
    """The rows that one chunk has of one block, series by series, and otherwise in their order."""

    keys: pl.DataFrame
    rows: Array
    values: pl.DataFrame

    def frame(self) -> pl.DataFrame:
        return self.keys[np.repeat(np.arange(len(self.rows)), self.rows)].hstack(self.values)


@dataclass(frozen=True)
class _Dealt:
    """One chunk."""

    shares: dict[int, Kept[_Share]]
    """For each block that it has rows of."""
    types: Types
    filled: Types
    """Those of the columns that have a value."""
    notes: list[str]


def deal(feeds: Sequence[Feed], recipe: Recipe, executor: Executor) -> Blocks:
    schema, shares, panels = recipe.schema, Scratch(), Scratch()
    jobs = [(chunk, feed.optional) for feed in feeds for chunk in feed.chunks]
    owner = [number for number, feed in enumerate(feeds) for _ in feed.chunks]
    counted = list(executor.map("Finding the series", lambda job: _census(schema, *job, shares), jobs))
    own_types = _agreed([types for (_, types), number in zip(counted, owner, strict=True) if not number])
    censuses = [census for census, _ in counted]
    whole, fences = executor.run(partial(_settle, recipe, censuses, len(feeds[0].chunks), own_types))

    dealt = list(executor.map("Dealing the series", lambda job: _shares(schema, *job, fences, shares), jobs))
    for message in dict.fromkeys(message for one in dealt for message in one.notes):
        note(message)
    blanks, hands = [], [[list[Kept[_Share]]() for _ in feeds] for _ in range(len(fences.heads) + 1)]
    for number in range(len(feeds)):
        own = [found for found, of in zip(dealt, owner, strict=True) if of == number]
        blanks.append(pl.DataFrame(schema=own[0].types | _agreed([one.filled for one in own])))
        for block, share in (pair for one in own for pair in one.shares.items()):
            hands[block][number].append(share)
    work = partial(_block, recipe, whole, blanks, panels, len(hands))
    return Blocks(list(executor.map("Checking the series", work, hands)), fences, executor, panels)


def _census(schema: Schema, chunk: Source, optional: Sequence[str], store: Scratch) -> tuple[Kept[_Census], Types]:
    frame = load(chunk, schema.model_copy(update={"inputs": {}, "weight": None}), optional=optional)
    if schema.target_name not in frame:
        frame = frame.with_columns(pl.lit(None, pl.Float64).alias(schema.target_name))
    frame = without_skipped(frame, schema)
    keys = {str(place): frame.get_column(key) for place, key in enumerate(schema.keys)}
    known = frame.get_column(schema.target_name).cast(pl.Float64, strict=False).is_not_nan().fill_null(False)
    rows = pl.DataFrame(keys | {"time": frame.get_column(schema.time_name), "has_target": known}).lazy()
    series = rows.group_by(*keys or [pl.lit(0)]).agg(rows=pl.len(), first=pl.min("time"), last=pl.max("time")).collect()
    series = series.with_columns(as_text(series[list(keys)]))
    times = rows.group_by("time").agg(pl.col("has_target").any()).collect()
    return store.keep(_Census(series, times)), {name: frame.schema[name] for name in (*schema.keys, schema.time_name)}


def _settle(recipe: Recipe, censuses: list[Kept[_Census]], own: int, types: Types) -> tuple[Whole, Fences]:
    """The first `own` censuses are of the data. The future file's add only series."""
    schema, (series, times) = recipe.schema, _merged(censuses[:own])
    keys = series.columns[:-3]
    grid, index = index_times(times["time"].alias(schema.time_name), np.zeros(times.height, int), schema, recipe.grid)
    targets = index[times["has_target"].to_numpy()]
    spans = times["time"].search_sorted(series["last"]) - times["time"].search_sorted(series["first"]) + 1
    series = series.select(*keys, rows=pl.max_horizontal("rows", spans).cast(pl.Int64))
    if censuses[own:]:
        ahead = _merged(censuses[own:])[0].select(*keys, pl.col("rows").cast(pl.Int64))
        series = pl.concat([series, ahead]).group_by(keys).sum()
    fences = recipe.fences or Fences([types[key].is_numeric() for key in schema.keys], [])
    values = recipe.sizes(grid, series["rows"].to_numpy())
    return Whole(grid, int(targets.max(initial=NEVER))), fences.split(series[keys], values)


def _merged(censuses: list[Kept[_Census]]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Merging whenever the pile has doubled keeps both the memory and the time in proportion."""
    pile: list[_Census] = []
    for number, kept in enumerate(censuses, 1):
        pile.append(kept())
        heights = [one.series.height + one.times.height for one in pile]
        if number == len(censuses) or sum(heights) > 2 * heights[0] + 10**6:
            series = pl.concat([one.series for one in pile], how="vertical_relaxed")
            times = pl.concat([one.times for one in pile], how="vertical_relaxed")
            series = series.group_by(series.columns[:-3]).agg(pl.sum("rows"), pl.min("first"), pl.max("last"))
            pile = [_Census(series, times.group_by("time").agg(pl.col("has_target").any()))]
    return pile[0].series, pile[0].times.sort("time")


def _shares(schema: Schema, chunk: Source, optional: Sequence[str], fences: Fences, store: Scratch) -> _Dealt:
    notes: list[str] = []
    frame = without_skipped(load(chunk, schema, optional=optional, note=notes.append), schema)
    types, filled = dict(frame.schema), {column.name: column.dtype for column in frame if column.count()}
    columns = pl.DataFrame([frame.get_column(key) for key in schema.keys])
    heads = key_runs(columns, frame.height)
    keys, of_head = number_series(columns, heads)
    lengths, block = np.diff(heads, append=frame.height), fences.locate(keys)
    rows, order = np.bincount(of_head, lengths).astype(np.int64), stable_order(block)
    place = np.repeat(np.argsort(order)[of_head], lengths)
    values = pl.DataFrame([column for column in frame if column.name not in schema.keys])
    values = values if (place[1:] >= place[:-1]).all() else values.rechunk()[stable_order(place)]
    keys, rows, block = keys.rechunk()[order], rows[order], block[order]
    edges, starts = [*run_starts(block).tolist(), len(block)], starts_of(rows).tolist()
    shares = (_Share(keys[a:b], rows[a:b], values[starts[a] : starts[b]]) for a, b in pairwise(edges))
    return _Dealt(dict(zip(block[edges[:-1]].tolist(), store.keep_each(shares), strict=True)), types, filled, notes)


def _agreed(found: list[Types]) -> Types:
    """Each column's one type. Chunks are typed each on its own, so one may hold as numbers what another has as text."""
    agreed = {}
    for name in dict.fromkeys(name for types in found for name in types):
        dtypes = list(dict.fromkeys(types[name] for types in found if name in types))
        kinds = {"number" if one.is_numeric() else (one.base_type(), getattr(one, "time_zone", None)) for one in dtypes}
        if len(kinds) > 1:
            message = (
                f"'{name}' reads as {' and as '.join(sorted(map(str, dtypes)))} in different parts of the data. "
                "Give it one type in the files or, if it is a category, say categorical: true."
            )
            raise DataError(Problem("mixed-files", message))
        agreed[name] = pl.concat([pl.DataFrame(schema={"": one}) for one in dtypes], how="vertical_relaxed").dtypes[0]
    return agreed


def _block(
    recipe: Recipe,
    whole: Whole,
    blanks: list[pl.DataFrame],
    store: Scratch,
    count: int,
    hand: list[list[Kept[_Share]]],
) -> Block:
    frames = [
        pl.concat([blank, *(share().frame().cast(blank.schema) for share in shares)], rechunk=True)
        for blank, shares in zip(blanks, hand, strict=True)
    ]
    try:
        panel = recipe.build(frames, whole)
    except DataError as error:
        partly = Problem("partly-checked", f"That is in one of {count:,} blocks of series. Later ones may have more.")
        raise DataError(*error.problems, *[partly] * (count > 1)) from None
    return Block.of(panel, store.keep(panel))
