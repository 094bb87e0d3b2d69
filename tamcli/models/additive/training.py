"""Fitting a formula: series go through in blocks, and only each cell's coefficients are kept."""

import numpy as np

from tamcli.data.arrays import Array, Arrays, batches
from tamcli.data.panel import Panel
from tamcli.effects.formula import Formula
from tamcli.effects.inputs import Survey
from tamcli.errors import DataError, Problem, SpecError
from tamcli.formula.grouping import Grouping
from tamcli.formula.job import Job
from tamcli.formula.transforms import TRANSFORMS
from tamcli.formula.variables import Step
from tamcli.models.additive.cells import Cells
from tamcli.models.additive.design import Design
from tamcli.models.additive.normal import Sample, normal_equations
from tamcli.models.additive.ranged import cell_penalty
from tamcli.models.additive.solve import solve
from tamcli.models.forecast import MIN_HISTORY, Status, series_status
from tamcli.runtime.progress import task
from tamcli.runtime.threads import thread_map

ROW_BUDGET = 4_000_000
"""Above this many (series, origin, step) rows, each target is trained on only some of its steps."""
RUN_TARGETS = 8
"""Consecutive targets over which the residuals' autocorrelation is judged."""
BLOCK_ROWS = 100_000
BLOCK_GRAM_VALUES = 2_000_000
MAX_GRAM_BYTES = 2**30
"""For the Gram matrices of one series."""


def train(formula: Formula, job: Job, panel: Panel) -> Arrays:
    design = Design.learn(formula, Survey(job, panel))
    grouping = Grouping.learn(formula.groups, job, panel)
    _refuse_if_too_large(design, grouping)
    per_origin = any(variable.per_origin for variable in formula.variables)
    per_target = job.origins_per_target(panel, ROW_BUDGET) if per_origin else None
    status = _series_status(formula, panel)
    repeats = 1 if Step() in formula.groups else per_target or 1
    run = RUN_TARGETS * repeats if np.isnan(design.penalty.strength).any() else None

    def fit_block(block: slice) -> Arrays:
        sample, centre, skipped = _sample(formula, grouping, job, panel.select(block), status[block], per_target)
        cells = sample.cells
        fitted = {"cells": cells.ids, "low": sample.low, "high": sample.high, "skipped": np.array([skipped])}
        if len(cells.ids):
            normal = normal_equations(design, sample, run)
            means = normal.gram[:, 0, :-1] / normal.gram[:, 0, :1]
            solution = solve(cell_penalty(design, sample.low, sample.high), normal, cells.ids // grouping.count)
            solution.coefficients[:, 0] += centre
            terms = means * solution.coefficients
            fitted |= {
                "coefficients": solution.coefficients,
                "variance": solution.variance,
                "centres": np.add.reduceat(terms, [0, *(columns.start for columns in design.columns)], axis=1)[:, 1:],
            }
        advance(block.stop - block.start)
        return fitted

    gram_values = np.minimum(panel.lengths * (per_target or 1), grouping.count) * design.width**2
    costs = np.maximum(panel.lengths * (per_target or 1) / BLOCK_ROWS, gram_values / BLOCK_GRAM_VALUES)
    with task("Fitting", panel.count) as advance:
        blocks = thread_map(fit_block, batches(np.ceil(costs * 10**6).astype(np.int64), 10**6))
    names = {name for block in blocks for name in block}
    fitted = {name: np.concatenate([block[name] for block in blocks if name in block]) for name in sorted(names)}
    return fitted | {"skipped": fitted["skipped"].sum(), "status": status} | design.arrays() | grouping.arrays()


def _sample(
    formula: Formula, grouping: Grouping, job: Job, panel: Panel, status: Array, per_target: int | None
) -> tuple[Sample, Array, int]:
    """The usable rows with their targets centred in each cell, those centres, and how many rows lacked an input."""
    rows = job.training_rows(panel, per_target)
    values = {variable: variable.read(panel, rows) for variable in formula.inputs}
    group = grouping.of(panel, rows)
    usable, lacks_input = group >= 0, np.zeros(len(rows), bool)
    for variable, column in values.items():
        if np.isnan(column.sum()):
            missing = np.isnan(column)
            usable &= ~missing
            lacks_input |= missing & (variable.lookback(job.grid) == 0)
    if status.any():
        usable &= status[rows.series] == Status.OK
    cell = panel.ids[rows.series] * grouping.count + group
    cells = Cells.arrange(cell, usable)
    if (few := cells.counts < MIN_HISTORY).any():
        cells = Cells.arrange(cell, usable & ~np.isin(cell, cells.ids[few]))
    values = {variable: column[cells.order] for variable, column in values.items()}
    position = panel.position(rows.series, rows.time)[cells.order]
    target = formula.target.values(panel)[position]
    centre = cells.reduce(np.add, target) / cells.counts
    target -= np.repeat(centre, cells.counts)
    weight = panel.columns[panel.schema.weight][position] if panel.schema.weight else None
    low, high = (
        np.array([cells.reduce(extreme, column) for column in values.values()]).reshape(len(values), len(centre)).T
        for extreme in (np.minimum, np.maximum)
    )
    return Sample(cells, values, target, weight, low, high), centre, int(lacks_input.sum())


def _series_status(formula: Formula, panel: Panel) -> Array:
    """(S,) why a series is not fitted at all, if it isn't."""
    status = series_status(panel)
    for name in formula.target.transforms:
        low, sound = panel.reduce(np.fmin, panel.target, np.nan), status == Status.OK
        outside = ~np.isnan(low) & np.isnan(TRANSFORMS[name](low))
        if (outside & sound).sum() > sound.sum() / 2:
            series = int(np.flatnonzero(outside)[0])
            message = (
                f"{formula.target} needs a target {TRANSFORMS[name].domain}, but {panel.name(series)} reaches "
                f"{low[series]:g}. Use {'log1p' if np.nanmin(low) > -1 else 'asinh'} or no transform."
            )
            raise DataError(Problem("transform", message, int(outside.sum())))
        status[outside] = Status.OUTSIDE_TRANSFORM
    return status


def _refuse_if_too_large(design: Design, grouping: Grouping) -> None:
    size = 8 * max(grouping.count, 4) * design.width**2
    if size > MAX_GRAM_BYTES and design.widths:
        width, widest = max(zip(design.widths, design.formula.names, strict=True))
        raise SpecError(
            f"The formula has {design.width:,} columns in each of {grouping.count:,} groups, which needs "
            f"{size / 2**30:,.1f} GiB; the limit is {MAX_GRAM_BYTES / 2**30:g} GiB. "
            f"Shrink {widest}, which has {width:,} columns{', or use fewer groups' if grouping.count > 1 else ''}."
        )
