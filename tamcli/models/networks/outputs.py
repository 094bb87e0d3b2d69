"""Between a network's scaled outputs and forecasts in the target's units."""

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.panel import Panel
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.models.forecast import MIN_HISTORY, Forecast, Status
from tamcli.models.networks.inputs import output_levels

_LARGEST_TARGET, _LARGEST_WEIGHT = 1e4, 5.0


def scaled_target(target: Array, level: Array, scale: Array) -> Array:
    return ((target - level) / scale).clip(-_LARGEST_TARGET, _LARGEST_TARGET).astype(np.float32)


def emphasis(panel: Panel, series: Array, scale: Array, age: Array) -> Array:
    """Loss weights that undo the changes of scale within a series, but not between series, and favour recent rows."""
    usual = np.bincount(series, scale, panel.count) / np.maximum(np.bincount(series, minlength=panel.count), 1)
    return np.minimum(scale / usual[series], _LARGEST_WEIGHT) * np.exp(-age / (age.max(initial=0) + 1))


def as_forecast(
    job: Job, panel: Panel, rows: Rows, outputs: Array, level: Array, scale: Array, status: Array
) -> Forecast:
    """`outputs` is (n, levels). A series that has not moved stays where it is; one not yet begun gets NaN."""
    levels, quantiles = output_levels(job), level[:, None] + scale[:, None] * outputs
    known = rows.origin - panel.first[rows.series] + 1
    status = np.where(known < MIN_HISTORY, Status.SHORT_HISTORY, np.where(scale == 0, Status.CONSTANT_HISTORY, status))
    point = np.sort(quantiles, axis=1)[:, levels.index(0.5)]
    asked = quantiles[:, [levels.index(level) for level in job.quantiles]] if job.quantiles else None
    return Forecast(point, status.astype(np.uint8), asked)
