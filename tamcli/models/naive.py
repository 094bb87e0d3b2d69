"""Seasonal naive: the benchmark of every backtest, and the fallback of every model."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from tamcli.data.arrays import Arrays
from tamcli.data.duration import Duration, Span
from tamcli.data.grid import Grid
from tamcli.data.panel import Panel
from tamcli.formula.blocks import read_in_blocks
from tamcli.formula.history import Last, Seasonal
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable
from tamcli.models.base import Model
from tamcli.models.forecast import Forecast, Status
from tamcli.settings import SettingError


class Naive(Model):
    """The newest value at the same point of the season; before a whole season has been seen, the newest value."""

    kind: Literal["naive"] = "naive"
    period: Span | None = None

    def variables(self, scope: Scope) -> Sequence[Variable]:
        if scope.frequency is None:
            return [Last(scope.target)]
        grid = Grid(scope.frequency)
        whole_days = grid.is_sub_daily and grid.season * grid.stride == Duration(1, "d").microseconds
        period = self.period or (Duration(1, "d") if whole_days else Duration(grid.season))
        try:
            period.in_steps(scope.frequency)
        except ValueError as error:
            raise SettingError(str(error), "period") from None
        return [Seasonal(scope.target, period), Last(scope.target)]

    def fit(self, job: Job, panel: Panel, earlier: Arrays | None = None) -> Arrays:
        return {}

    def predict(self, learnt: Arrays, job: Job, panel: Panel, rows: Rows, parts: bool = False) -> Forecast:
        seasonal, last = self.variables(job.scope)
        point = read_in_blocks(seasonal.read, panel, rows)
        short = np.isnan(point)
        point[short] = read_in_blocks(last.read, panel, rows[short])
        return Forecast(point, np.where(short, Status.SHORT_HISTORY, Status.OK).astype(np.uint8))
