"""`kind: tam`: the additive model's settings."""

from collections.abc import Sequence
from typing import Literal

from tamcli.data.arrays import Arrays
from tamcli.data.panel import Panel
from tamcli.effects.formula import compile_formula
from tamcli.effects.inputs import Survey
from tamcli.formula.grouping import Grouping
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable
from tamcli.models.additive.design import Design
from tamcli.models.additive.prediction import forecast
from tamcli.models.additive.training import train
from tamcli.models.base import Model
from tamcli.models.forecast import Forecast


class Additive(Model):
    kind: Literal["tam"] = "tam"
    formula: str

    def variables(self, scope: Scope) -> Sequence[Variable]:
        return compile_formula(self.formula, scope).variables

    def groups(self, scope: Scope) -> Sequence[Variable]:
        return compile_formula(self.formula, scope).groups

    def part_names(self, scope: Scope) -> Sequence[str]:
        return compile_formula(self.formula, scope).names

    def size(self, job: Job, panel: Panel) -> int:
        formula = compile_formula(self.formula, job.scope)
        per_cell = Design.learn(formula, Survey(job, panel)).width + 2 * len(formula.inputs) + len(formula.effects)
        return 8 * per_cell * panel.count * Grouping.learn(formula.groups, job, panel).count

    def fit(self, job: Job, panel: Panel, earlier: Arrays | None = None) -> Arrays:
        return train(compile_formula(self.formula, job.scope), job, panel)

    def predict(self, learnt: Arrays, job: Job, panel: Panel, rows: Rows, parts: bool = False) -> Forecast:
        return forecast(compile_formula(self.formula, job.scope), learnt, panel, rows, parts)
