"""A fixed sample of rows for one way of pooling and grouping, cut in time for rolling validation."""

from dataclasses import dataclass, replace

import numpy as np

from tamcli.data.arrays import Array, distinct, lookup, ranges, run_starts
from tamcli.data.panel import Panel
from tamcli.effects.formula import Formula
from tamcli.effects.inputs import Chunk, Survey
from tamcli.engine.warmup import typical_length
from tamcli.formula.grouping import Grouping
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.models.additive.reading import Reader
from tamcli.models.additive.scaling import EXTREME, Scaling
from tamcli.models.naive import Naive

ROWS = 36_000
POOLED_CELLS, SEPARATE_CELLS = 6, 24
SHARES = (0.56, 0.22, 0.22)
"""Of a cell's rows, at most: the first training rows, and two folds that each train on all before them."""
TRACKED = 4
"""The newest errors whose mean stands in for what an online layer would learn."""
MIN_ROWS = 6


@dataclass(frozen=True)
class Folds:
    """C cells of R rows, some of them padding, in three segments. Every array is (C, R) unless it says otherwise."""

    survey: Survey
    chunk: Chunk
    segments: list[slice]
    present: Array
    target: Array
    worth: Array
    """What a unit of error costs, such that seasonal naive's errors in the two folds add up to 1."""
    owner: Array
    """(C,) cells with one owner share their penalties."""
    recent: Array
    """(TRACKED, C·R) the newest rows of the same series and fold that a row's origin has seen; C·R for none."""


def make_folds(every_variable: Formula, pooled: bool, job: Job, panel: Panel, rng: np.random.Generator) -> Folds | None:
    """None if the data is too short for it."""
    rows = job.training_rows(panel, job.origins_per_target(panel, 20 * ROWS))
    if not pooled:
        lookback = max((variable.lookback(job.grid) for variable in every_variable.inputs), default=0)
        rows = rows[rows.origin - panel.first[rows.series] >= lookback - 1]
    grouping = Grouping.learn(every_variable.groups, job, panel)
    group = grouping.of(panel, rows)
    fold = max(job.reach, typical_length(panel) // 6)
    end = panel.last_target[rows.series] if panel.schema.align == "end" else panel.last_target.max()
    segment = np.maximum(2 - (end - rows.time) // fold, 0)
    cell = np.where(group < 0, -1, group if pooled else rows.series * grouping.count + group)
    cells = distinct(cell[(segment == 2) & (cell >= 0)])
    cells = (
        cells[np.unique(np.linspace(0, len(cells) - 1, POOLED_CELLS if pooled else SEPARATE_CELLS).round().astype(int))]
        if len(cells)
        else cells
    )
    slot = np.where((place := lookup(cells, cell)) < 0, -1, 3 * place + segment)
    chance = (ROWS / max(1, len(cells)) * np.tile(SHARES, len(cells))) / np.maximum(
        np.bincount(slot + 1, minlength=3 * len(cells) + 1)[1:], 1
    )
    drawn = np.flatnonzero(rng.random(len(rows)) < np.append(chance, 0)[slot])
    rows, slot = rows[drawn], slot[drawn]
    if not len(rows):
        return None

    reader = Reader(panel, rows)
    values = reader.read(every_variable.inputs)
    position = panel.position(rows.series, rows.time)
    target, scale = every_variable.target.values(panel)[position], np.ones(len(rows))
    naive = _naive_error(every_variable, job, panel, rows, target)
    usable = ~np.isnan(naive)
    if pooled:
        scaling = Scaling.learn(every_variable, None, job, panel)
        scaled = scaling.apply(reader, values)
        values, target, scale = scaled.values, scaled.target.measure(target), scaled.target.scale
        for column in (target, *(values[variable] for variable in scaling.rescaled)):
            usable &= (scale > 0) & (abs(column) <= EXTREME)
    usable &= ~np.isnan(sum(values.values(), target))
    counts = np.bincount(slot[usable], minlength=3 * len(cells)).reshape(-1, 3)
    if not (enough := (counts[:, 0] >= MIN_ROWS) & (counts[:, 1:].sum(1) > 0)).any():
        return None

    order = np.flatnonzero(usable & enough[slot // 3])
    order = order[np.argsort(slot[order], kind="stable")]
    layout, present, segments = _padded(order, counts[enough])
    unit = np.bincount(rows.series[order], naive[order], panel.count) / np.maximum(
        np.bincount(rows.series[order], minlength=panel.count), 1
    )
    per_unit = present / np.where(unit > 0, unit, np.inf)[rows.series[layout]]
    per_unit[:, segments[0]] = 0
    columns = {variable: column[layout] for variable, column in values.items()}
    spans = {
        variable: (column.min(1, keepdims=True), column.max(1, keepdims=True)) for variable, column in columns.items()
    }
    return Folds(
        Survey(job, panel, every_variable.groups, rows[order]),
        Chunk(columns, spans),
        segments,
        present,
        target[layout],
        scale[layout] * per_unit / max((naive[layout] * per_unit).sum(), 1e-300),
        0 * cells[enough] if pooled else cells[enough] // grouping.count,
        _recent(rows[layout.ravel()], slot[layout.ravel()], present.ravel()),
    )


def _naive_error(formula: Formula, job: Job, panel: Panel, rows: Rows, target: Array) -> Array:
    in_its_units = replace(panel, columns={formula.target.name: formula.target.values(panel)})
    return abs(target - Naive().predict({}, job, in_its_units, rows).point)


def _padded(order: Array, counts: Array) -> tuple[Array, Array, list[slice]]:
    """Rows sorted by cell and segment, as a (C, R) table; which entries are not padding; and the segments' columns."""
    edges = np.append(0, np.cumsum(counts.max(0)))
    places = ranges((np.arange(len(counts))[:, None] * edges[-1] + edges[:-1]).ravel(), counts.ravel())
    present = np.zeros((len(counts), edges[-1]), bool)
    present.flat[places] = True
    layout = np.zeros(present.shape, np.int64)
    layout.flat[places] = order
    return np.where(present, layout, layout[:, :1]), present, [slice(*edges[i : i + 2]) for i in range(3)]


def _recent(rows: Rows, slot: Array, present: Array) -> Array:
    real = np.flatnonzero(present)
    rows = rows[real]
    starts = run_starts(slot[real], rows.series)
    run = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(real)))
    base = run * (rows.time.max() - rows.origin.min() + 1)
    seen = np.searchsorted(base + rows.time, base + rows.origin, side="right") - 1 - np.arange(TRACKED)[:, None]
    recent = np.full((TRACKED, len(present)), len(present))
    recent[:, real] = np.where(seen >= starts[run], real[np.maximum(seen, 0)], len(present))
    return recent
