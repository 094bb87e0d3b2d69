"""`kind: tam`: the additive model's settings."""

from collections.abc import Sequence
from typing import Literal

from tamcli.data.arrays import Array, Arrays
from tamcli.data.panel import Panel
from tamcli.effects.formula import Formula, compile_formula
from tamcli.effects.inputs import Survey
from tamcli.formula.grouping import Grouping
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable
from tamcli.models.additive.design import Design
from tamcli.models.additive.explanation import explain_fit
from tamcli.models.additive.limits import fitting_status
from tamcli.models.additive.method import Method
from tamcli.models.additive.pooled import fit_pooled
from tamcli.models.additive.prediction import forecast
from tamcli.models.additive.sample import Sampler
from tamcli.models.additive.scaling import Scaling
from tamcli.models.additive.separate import fit_separately
from tamcli.models.base import Model
from tamcli.models.crowd import Crowd, Few, Fitting
from tamcli.models.explanation import Explanation, Inquiry
from tamcli.models.forecast import Forecast


class Additive(Model, Method):
    kind: Literal["tam"] = "tam"
    formula: str

    def variables(self, scope: Scope) -> Sequence[Variable]:
        formula = compile_formula(self.formula, scope)
        self.check(formula.target, scope)
        return formula.variables

    def lookback(self, job: Job) -> int:
        of_scale = 1 if self.pool == "none" else Scaling.lookback(compile_formula(self.formula, job.scope), job)
        return max(super().lookback(job), of_scale)

    def groups(self, scope: Scope) -> Sequence[Variable]:
        return compile_formula(self.formula, scope).groups

    def part_names(self, scope: Scope) -> Sequence[str]:
        return compile_formula(self.formula, scope).names

    def size(self, job: Job, panel: Panel) -> int:
        formula = compile_formula(self.formula, job.scope)
        width = Design.learn(formula, Survey(job, panel)).width
        per_cell = 8 * (width + 2 * len(formula.inputs) + len(formula.effects))
        per_series = {"none": per_cell, "full": 0, "partial": 4 * width}[self.pool]
        return (per_cell + per_series * panel.count) * Grouping.learn(formula.groups, job, panel).count

    def fit(self, job: Job, panel: Panel, earlier: Arrays | None = None) -> Arrays:
        return self.solve(compile_formula(self.formula, job.scope), job, panel)

    def fit_crowd(self, job: Job, crowd: Crowd, earlier: Arrays | None = None) -> Fitting:
        return self.solve_crowd(compile_formula(self.formula, job.scope), job, crowd)

    def solve(self, formula: Formula, job: Job, panel: Panel) -> Arrays:
        return self.solve_crowd(formula, job, Few(panel)).of(panel)

    def solve_crowd(self, formula: Formula, job: Job, crowd: Crowd, design: Design | None = None) -> Fitting:
        """The `design` is learnt from the sample, unless it is given."""

        def sampler_for(sample: Panel) -> Sampler:
            fitting_status(formula.target, self.family, sample)
            return Sampler(formula, self, job, Grouping.learn(formula.groups, job, sample))

        def status_in(block: Panel) -> Array:
            return fitting_status(formula.target, self.family, block, refuses=False)

        sampler, fit = crowd.on_sample(sampler_for), fit_separately if self.pool == "none" else fit_pooled
        fitting = fit(sampler, crowd, status_in, design)
        shared = fitting.shared | sampler.grouping.arrays()
        return Fitting(shared, lambda block: fitting.own(block) | {"status": status_in(block)})

    def predict(self, learnt: Arrays, job: Job, panel: Panel, rows: Rows, parts: bool = False) -> Forecast:
        return forecast(compile_formula(self.formula, job.scope), self, learnt, job, panel, rows, parts)

    def explain(self, learnt: Arrays, inquiry: Inquiry) -> Explanation:
        return explain_fit(compile_formula(self.formula, inquiry.job.scope), self, learnt, inquiry)
