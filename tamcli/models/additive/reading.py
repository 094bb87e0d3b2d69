"""Reading many variables for many rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.panel import Panel
from tamcli.formula.history import Last, Window
from tamcli.formula.rows import Rows
from tamcli.formula.variables import Transformed, Variable
from tamcli.runtime.threads import thread_map

ROWS_PER_ORIGIN = 2
"""From here on it pays to read once for each origin what depends on the origin alone."""


@dataclass(frozen=True)
class Reader:
    panel: Panel
    rows: Rows

    @cached_property
    def origins(self) -> tuple[Rows, Array | slice]:
        """Rows that include one for each series and origin, and which of them each row has."""
        panel, rows = self.panel, self.rows
        if not len(rows) or rows.step.min() == rows.step.max():
            return rows, slice(None)
        # Every origin before a series' start knows the same, nothing, and each series has one more slot for those.
        slot = panel.position(rows.series, np.maximum(rows.origin, panel.first[rows.series] - 1)) + rows.series + 1
        holder = np.full(len(panel.target) + panel.count + 1, -1)
        holder[slot] = np.arange(len(rows))
        used = holder >= 0
        if ROWS_PER_ORIGIN * used.sum() > len(rows):
            return rows, slice(None)
        return rows[holder[used]], (np.cumsum(used) - 1)[slot]

    def read(self, variables: Sequence[Variable]) -> dict[Variable, Array]:
        origins, of_row = self.origins if any(map(_of_origin, variables)) else (self.rows, slice(None))

        def one(variable: Variable) -> Array:
            if _of_origin(variable):
                return variable.read(self.panel, origins)[of_row]
            return variable.read(self.panel, self.rows)

        return dict(zip(variables, thread_map(one, variables), strict=True))


def _of_origin(variable: Variable) -> bool:
    if isinstance(variable, Transformed):
        return _of_origin(variable.inner)
    return isinstance(variable, Last) or (isinstance(variable, Window) and not variable.source.ahead)
