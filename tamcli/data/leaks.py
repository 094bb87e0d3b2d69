"""Leaks that no spec can show: an input that is really the target, from too recent a time."""

import numpy as np

from tamcli.data.arrays import Array, pick
from tamcli.data.panel import Panel
from tamcli.errors import Problem

NEAR = 0.02
"""A near copy misses by at most this share of the spread, and by under half of a typical step's change."""
MIN_PAIRS = 20
MAX_POSITIONS = 200_000


def find_leaks(panel: Panel, reach: int) -> list[Problem]:
    """`reach` is the furthest step, and so the shortest lag of the target that may be known ahead."""
    schema = panel.schema
    some = slice(-MAX_POSITIONS, None)
    series, target = panel.series[some], panel.target[some]
    problems, ahead = [], {}
    for name, entry in schema.inputs.items():
        if entry.kind == "static" or name in panel.levels:
            continue
        column = entry.issued or name
        values = panel.columns[column][some]
        safe_lag = reach if entry.kind == "known-future" else -entry.delay
        lag = _closest_lag(values, target, series, 2 * reach + entry.delay)
        for tried in dict.fromkeys([lag, 0] if lag < safe_lag or lag > 0 else [lag]):
            if tried < safe_lag and (likeness := _likeness(values, _shifted(target, series, tried), series)):
                problems.append(_problem(column, schema.target_name, likeness, tried, reach))
                break
        else:
            if entry.kind == "known-future":
                ahead[column] = values
    return problems + _sums(ahead, target, series, schema.target_name)


def _problem(column: str, target: str, likeness: str, lag: int, reach: int) -> Problem:
    when = f"{abs(lag)} step{'s' * (abs(lag) > 1)} {'back' if lag > 0 else 'ahead'}" if lag else "at the same time"
    message = (
        f"'{column}' would leak the future: it is {likeness} the target '{target}' {when}, and forecasts reach {reach} "
        f"step{'s' * (reach > 1)} ahead. Remove it, and write lag({target}, {reach}) or last({target}) in the formula."
    )
    return Problem("leak", message)


def _shifted(values: Array, series: Array, lag: int) -> Array:
    position = np.arange(len(values)) - lag
    return pick(
        values, position, (position >= 0) & (position < len(values)) & (series.take(position, mode="clip") == series)
    )


def _closest_lag(values: Array, target: Array, series: Array, widest: int) -> int:
    """The lag of the target whose changes go best with the column's."""
    size = 2 ** int(len(target) + widest).bit_length()
    ours, theirs = (np.fft.rfft(np.sign(np.nan_to_num(x - _shifted(x, series, 1))), size) for x in (values, target))
    lags = np.arange(widest, -widest - 1, -1)
    return int(lags[np.abs(np.fft.irfft(ours * theirs.conj(), size).take(lags, mode="wrap")).round().argmax()])


def _likeness(values: Array, target: Array, series: Array) -> str | None:
    both = np.isfinite(values + target)
    values, target, series = values[both], target[both], series[both]
    if len(values) < MIN_PAIRS or not np.ptp(values) or not np.ptp(target):
        return None
    if np.mean(values == target) > 0.9 and np.mean((values == target)[target != np.median(target)]) > 0.9:
        return "equal to"
    if _explains(values[:, None], target, series):
        return "a near copy of"
    # A flag may well follow from the target's level, as a closed day does; a finely graded column may not.
    if len(np.unique(values)) >= MIN_PAIRS:
        in_order = values[np.argsort(target, kind="stable")]
        steps = np.diff(in_order)
        is_monotone = (steps >= 0).all() or (steps <= 0).all()
        is_smooth = steps.std() < NEAR * values.std()
        # Two columns that both simply rise with time are monotone in each other too.
        if (is_monotone or is_smooth) and min(np.mean(np.diff(target) > 0), np.mean(np.diff(target) < 0)) > 0.1:
            return "a function of"
    return None


def _explains(columns: Array, target: Array, series: Array) -> bool:
    """Whether a straight-line fit all but reproduces the target, beyond the differences between series."""
    counts = np.maximum(np.bincount(series), 1)
    centred = np.column_stack([x - (np.bincount(series, x) / counts)[series] for x in (*columns.T, target)])
    design, wanted = centred[:, :-1] / np.maximum(centred[:, :-1].std(0), 1e-300), centred[:, -1]
    miss = (wanted - design @ np.linalg.lstsq(design, wanted)[0]).std()
    changes = np.diff(target)[series[1:] == series[:-1]]
    return bool(len(changes) and miss < NEAR * wanted.std() and miss < changes.std() / 2)


def _sums(ahead: dict[str, Array], target: Array, series: Array, name: str) -> list[Problem]:
    """Known-future columns that are the target's parts."""
    if len(ahead) < 2:
        return []
    columns = np.column_stack(list(ahead.values()))
    known = np.isfinite(columns.sum(1) + target)
    columns, target = columns[known], target[known]
    if len(target) < MIN_PAIRS + 2 * len(ahead) or not np.ptp(target):
        return []
    shares = np.linalg.lstsq(columns, target)[0].round()
    if np.abs(shares).max() != 1 or not _explains(columns @ shares[:, None], target, series[known]):
        return []
    parts = ", ".join(f"'{column}'" for column, share in zip(ahead, shares, strict=True) if share)
    message = f"{parts} would leak the future: they add up to the target '{name}'. Declare them observed-past."
    return [Problem("leak", message)]
