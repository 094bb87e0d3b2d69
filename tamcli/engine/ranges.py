"""Values far outside what training saw, which usually means that a unit has changed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.data.panel import Panel
from tamcli.formula.history import Last
from tamcli.formula.rows import Rows
from tamcli.formula.variables import Current, Source

INPUT_MARGIN = 1
TARGET_MARGIN = 20
"""In widths of the training range. A target may well outgrow its past."""
SHRINKAGE = 100
"""A column that was always positive is also far off at this many times below its minimum, short of zero."""


@dataclass(frozen=True)
class Range:
    name: str
    low: float
    high: float
    margin: float

    def far(self, values: Array) -> Array:
        slack = self.margin * (self.high - self.low)
        return (
            (values < self.low - slack)
            | (values > self.high + slack)
            | ((values > 0) & (values < self.low / SHRINKAGE))
        )


def training_ranges(panel: Panel) -> Arrays:
    names = [panel.schema.target_name, *panel.schema.inputs]
    numbers = {name: values for name, values in (panel.columns | panel.statics).items() if name not in panel.levels}
    return {
        f"range/{i}": np.array([np.fmin.reduce(numbers[name]), np.fmax.reduce(numbers[name])])
        for i, name in enumerate(names)
        if name in numbers
    }


def ranges(training: Arrays, panel: Panel) -> Iterator[Range]:
    """Of the numeric columns that varied in training."""
    for i, name in enumerate([panel.schema.target_name, *panel.schema.inputs]):
        low, high = training.get(f"range/{i}", (0, 0))
        if low < high:
            yield Range(name, low, high, INPUT_MARGIN if i else TARGET_MARGIN)


def rows_out_of_range(training: Arrays, panel: Panel, rows: Rows) -> Array:
    """(n,) whether an input at the forecast time, or the newest value of anything else, is far off."""
    far = np.zeros(len(rows), bool)
    for known in ranges(training, panel):
        entry = panel.schema.inputs.get(known.name)
        if known.name in panel.statics:
            far |= known.far(panel.statics[known.name])[rows.series]
            continue
        ahead = entry is not None and entry.kind == "known-future"
        source = Source(known.name, ahead, entry.delay, entry.issued) if entry else Source(known.name)
        if known.far(source.values(panel, as_issued=True)).any():
            far |= known.far((Current if ahead else Last)(source).read(panel, rows))
    return far
