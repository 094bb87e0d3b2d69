"""`external`: someone else's forecasts, for layers to correct, mix and calibrate."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from tamcli.data.arrays import Arrays
from tamcli.data.panel import Panel
from tamcli.errors import did_you_mean
from tamcli.formula.job import Job
from tamcli.formula.parser import quoted
from tamcli.formula.rows import Rows
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable
from tamcli.models.base import Model
from tamcli.models.forecast import Forecast, Status
from tamcli.settings import Name, SettingError


class External(Model):
    kind: Literal["external"] = "external"
    column: Name

    def variables(self, scope: Scope) -> Sequence[Variable]:
        known = scope.schema.of_kind("known-future")
        if self.column not in known:
            fix = f"Declare it under schema.inputs as {self.column}: known-future. {did_you_mean(self.column, known)}"
            raise SettingError(f"'{self.column}' is not a known-future input. {fix}".strip(), "column")
        if self.column in scope.categories:
            raise SettingError(f"'{self.column}' is a category, not a forecast. Name a column of numbers.", "column")
        if scope.hierarchy and scope.schema.inputs[self.column].aggregate != "sum":
            fix = f"Declare it as {self.column}: {{kind: known-future, aggregate: sum}}."
            raise SettingError(f"a hierarchy's forecasts add up, but '{self.column}' is averaged. {fix}", "column")
        return [scope.parse(quoted(self.column))]

    def fit(self, job: Job, panel: Panel, earlier: Arrays | None = None) -> Arrays:
        return {}

    def predict(self, learnt: Arrays, job: Job, panel: Panel, rows: Rows, parts: bool = False) -> Forecast:
        point = self.variables(job.scope)[0].read(panel, rows)
        return Forecast(point, np.where(np.isnan(point), Status.MISSING_INPUT, Status.OK).astype(np.uint8))
