"""The variables that a network reads, and what it learns about their ranges and levels."""

from collections.abc import Sequence

import numpy as np

from tamcli.data.arrays import Array, Arrays, lookup
from tamcli.data.panel import Panel
from tamcli.formula.calendar import Calendar
from tamcli.formula.history import Last
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Current, Source, Static, Variable
from tamcli.models.forecast import Status

FEW_SERIES = 16
"""Up to this many series are each learnt by name; more are told apart by their history and static inputs."""

_LARGEST_PANEL = 2_000_000


def declared_inputs(scope: Scope) -> list[Variable]:
    """Each input as a forecast may read it, which its kind in the schema alone decides."""
    variables: list[Variable] = []
    for name, entry in scope.schema.inputs.items():
        source = Source(name, entry.kind == "known-future", entry.delay, entry.issued)
        variables.append(Static(name) if entry.kind == "static" else Current(source) if source.ahead else Last(source))
    if scope.schema.holidays and "holiday" not in scope.schema.inputs:
        variables.append(Calendar("holiday"))
    return variables


def output_levels(job: Job) -> list[float]:
    """The job's quantiles and the median, which is the point forecast."""
    return sorted({*job.quantiles, 0.5})


def distinct_origins(rows: Rows) -> tuple[Rows, Array]:
    """A row for each distinct series and origin, and which of them each row has."""
    key = (rows.series.astype(np.int64) << 40) + rows.origin - (rows.origin.min() if len(rows) else 0)
    _, first, of_row = np.unique(key, return_index=True, return_inverse=True)
    return rows[first], of_row


def thinned(rows: Rows, most: int) -> Rows:
    """At most so many of the rows, drawn by a fixed seed, in their order."""
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))] if len(rows) > most else rows


def affordable(panel: Panel, seed: int) -> Panel:
    """All the series, or a random part of them that still holds more rows than training will draw."""
    count = max(1, int(panel.count * _LARGEST_PANEL / max(1, len(panel.target))))
    if count >= panel.count:
        return panel
    return panel.select(np.sort(np.random.default_rng(seed).choice(panel.count, count, replace=False)))


def mean_and_spread(values: Array) -> tuple[float, float]:
    """Of the known values. The spread is 0 if they are all the same, or if there are none."""
    known = values[~np.isnan(values)].astype(np.float64)
    if not len(known):
        return 0.0, 0.0
    return float(known.mean()), float(known.std()) if np.ptp(known) else 0.0


def mean_of_known(table: Array) -> Array:
    """Along the first axis."""
    missing = np.isnan(table)
    count = len(table) - missing.sum(0)
    return np.where(missing, 0, table).sum(0) / np.where(count > 0, count, np.nan)


def series_scalings(panel: Panel, source: Source, series_count: int) -> Array:
    """(series_count + 1, 2) an input's mean and spread in each fitted series, then overall, which serves a new one."""
    values = source.values(panel)
    mean, overall = mean_and_spread(values)
    count, centred = np.maximum(panel.reduce(np.add, 1.0 - np.isnan(values), 0), 1), np.nan_to_num(values - mean)
    offset = panel.reduce(np.add, centred, 0) / count
    variance = panel.reduce(np.add, centred**2, 0) / count - offset**2
    moves = variance > (1e-6 * overall) ** 2
    scalings = np.tile([mean, overall or 1.0], (series_count + 1, 1))
    scalings[panel.ids[moves]] = np.column_stack([mean + offset[moves], np.sqrt(variance[moves]) + 0.01 * overall])
    return scalings


def input_status(variables: Sequence[Variable], learnt: Arrays, panel: Panel, rows: Rows) -> Array:
    """Flags rows with a missing input, or with a level that is not among the `seen` ones of its variable's number."""
    status = np.zeros(len(rows), np.uint8)
    for number, variable in enumerate(variables):
        values = variable.read(panel, rows)
        if f"seen{number}" in learnt:
            status[(lookup(learnt[f"seen{number}"], values) < 0) & (status == Status.OK)] = Status.NEW_LEVEL
        if isinstance(variable, Static | Current):
            status[np.isnan(values)] = Status.MISSING_INPUT
    return status


def same_arrays(first: Arrays, second: Arrays, names: Sequence[str]) -> bool:
    return all(name in first and np.array_equal(first[name], second[name]) for name in names)
