"""What an effect is given: a survey of the training data to learn from, and chunks of rows to expand."""

from dataclasses import dataclass

from tamcli.data.arrays import Array
from tamcli.data.panel import Panel
from tamcli.effects.namespace import namespace
from tamcli.formula.job import Job
from tamcli.formula.variables import Variable


@dataclass(frozen=True)
class Survey:
    job: Job
    panel: Panel

    def levels(self, variable: Variable) -> Array:
        return variable.levels(self.panel, self.job.steps)


@dataclass(frozen=True)
class Chunk:
    """R rows from each of C cells, a cell being one series and group. Bases see them as n = C·R rows.

    Its arrays are float64: all numpy's, or all tensors on one device. What effects learn is always numpy's.
    """

    values: dict[Variable, Array]
    """(C, R), without NaN."""
    ranges: dict[Variable, tuple[Array, Array]]
    """(C, 1) each cell's training minimum and maximum."""

    def raw(self, variable: Variable) -> Array:
        return self.values[variable].reshape(-1)

    def scaled(self, variable: Variable, span: tuple[Array, Array] | None = None) -> Array:
        """(n,) z, which is -1 to 1 over the span, by default the training range; 0 where that is a single value."""
        values = self.values[variable]
        xp = namespace(values)
        low, high = (xp.asarray(end, dtype=values.dtype, device=values.device) for end in span or self.ranges[variable])
        width = high - low
        varies = width > 1e-12 * xp.maximum(abs(low), abs(high))
        z = values - low
        z *= 2 * varies / xp.where(varies, width, 1)
        z -= 1.0 * varies
        return z.reshape(-1)
