"""The data as it was known when training ends, and what `fit` notes of it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from tamcli.data.aggregates import with_current_statics
from tamcli.data.arrays import Array, Arrays, distinct
from tamcli.data.blocks import Block, Blocks
from tamcli.data.hierarchy import Chains
from tamcli.data.keys import encode
from tamcli.data.panel import NEVER, Panel
from tamcli.engine.ranges import training_ranges
from tamcli.errors import DataError, Problem
from tamcli.runtime.store import Kept, Store


@dataclass(frozen=True)
class Known:
    data: Blocks
    """Only the series that have begun, with the same levels in every block."""
    end: Array
    levels: dict[str, list[str]]
    training: Arrays


@dataclass(frozen=True)
class _Survey:
    block: Block
    end: Array
    levels: dict[str, list[str]]
    ranges: Arrays
    counts: Array
    means: Array


def known_at(data: Blocks, end: Array, hierarchy: Chains) -> Known:
    store = data.executor.store(len(data))
    kept = [block.panel for block in data.blocks]
    found = list(data.map("Surveying", partial(_survey, hierarchy, store), data.split(end), kept))
    if not (surveys := [one for one in found if one]):
        label = data.grid.label
        message = (
            f"No target is known by {label(end.max())}, where training ends; the data begins at "
            f"{label(data.first.min())}. Train to a later time."
        )
        raise DataError(Problem("no-history", message))
    levels = surveys[0].levels
    if len(surveys) > 1:
        levels = {
            name: encode(pl.Series([level for one in surveys for level in one.levels[name]], dtype=pl.String))[1]
            for name in levels
        }
    blocks = [replace(one.block, panel=partial(_with_levels, one.block.panel, levels)) for one in surveys]
    heads = [head for head, one in zip([[], *data.fences.heads], found, strict=True) if one][1:]
    ends = {name: np.array([one.ranges[name] for one in surveys]) for name in surveys[0].ranges}
    training = {
        name: np.array([np.fmin.reduce(one[:, 0]), np.fmax.reduce(one[:, 1])]) for name, one in ends.items()
    } | {
        "targets": np.concatenate([one.counts for one in surveys]).sum(),
        "level": np.median(np.concatenate([one.means for one in surveys])),
    }
    known = Blocks(blocks, replace(data.fences, heads=heads), data.executor, store)
    return Known(known, np.concatenate([one.end for one in surveys]), levels, training)


def as_of(panel: Panel, end: Array, hierarchy: Chains) -> tuple[Panel, Array]:
    """Nothing later is left, not even the name of a series or of a level."""
    known = known_at(Blocks.whole(panel), end, hierarchy)
    return known.data.blocks[0].panel(), known.end


def _survey(hierarchy: Chains, store: Store, whole: Panel, end: Array, kept: Kept[Panel]) -> _Survey | None:
    panel = whole.until(end)
    if not (begun := panel.last_target > NEVER).any():
        return None
    if not begun.all():
        panel, end = with_current_statics(panel.select(np.flatnonzero(begun)), hierarchy), end[begun]
    seen = {}
    for name, levels in panel.levels.items():
        values = panel.columns | panel.statics
        codes = np.concatenate([values[column] for column in (name, panel.schema.inputs[name].issued) if column])
        seen[name] = [levels[int(code)] for code in distinct(codes)]
    panel = (panel if seen == panel.levels else replace(panel.with_levels(seen), levels=seen)).renumbered()
    counts = panel.target_counts
    totals = panel.reduce(
        np.add, panel.target if counts.sum() == len(panel.target) else np.nan_to_num(panel.target), 0.0
    )
    block = Block.of(panel, kept if panel is whole else store.keep(panel))
    return _Survey(block, end, seen, training_ranges(panel), counts, totals / counts)


def _with_levels(kept: Kept[Panel], levels: dict[str, list[str]]) -> Panel:
    return kept().with_levels(levels)
