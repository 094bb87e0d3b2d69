"""The rows of a horizon that lack a known-future input."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import pick
from tamcli.data.panel import Panel
from tamcli.errors import Problem
from tamcli.formula.rows import Rows
from tamcli.spec.plan import Plan

SAMPLES = 5


@dataclass(frozen=True)
class Lack:
    """Of inputs that lack the same rows of one block."""

    columns: tuple[str, ...]
    count: int
    origin: str
    samples: tuple[str, ...]


def lacks(plan: Plan, panel: Panel, rows: Rows) -> list[Lack]:
    position, inside = panel.position(rows.series, rows.time), rows.time >= panel.first[rows.series]
    columns_by_holes: dict[bytes, list[str]] = {}
    for column in plan.future_inputs():
        if (holes := np.isnan(pick(panel.columns[column], position, inside))).any():
            columns_by_holes.setdefault(holes.tobytes(), []).append(f"'{column}'")
    found, label = [], panel.grid.label
    for mask, columns in columns_by_holes.items():
        lacking = rows[np.frombuffer(mask, bool)]
        shown = zip(lacking.series[:SAMPLES], lacking.time[:SAMPLES], strict=True)
        samples = tuple(f"{panel.name(series)} at {label(time)}" for series, time in shown)
        found.append(Lack(tuple(columns), len(lacking), label(lacking.origin[0]), samples))
    return found


def lack_problems(found: Sequence[Lack]) -> list[Problem]:
    problems = []
    for columns in dict.fromkeys(lack.columns for lack in found):
        alike = [lack for lack in found if lack.columns == columns]
        count, samples = sum(lack.count for lack in alike), [sample for lack in alike for sample in lack.samples]
        message = (
            f"Known-future {', '.join(columns)} {'are' if columns[1:] else 'is'} missing in {count:,} rows of "
            f"the horizon after {alike[0].origin}. Add the rows with an empty target, or give --future FILE."
        )
        problems.append(Problem("missing-future", message, count, tuple(samples[:SAMPLES])))
    return problems
