"""The settings of `kind: neural`. Once fitted it is an additive model, which forecasts without torch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import polars as pl
from pydantic import Field

from tamcli.data.arrays import Arrays, nested, within
from tamcli.data.panel import Panel
from tamcli.effects.formula import compile_formula
from tamcli.effects.neural import Neural
from tamcli.formula.job import Job
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable
from tamcli.models.additive.design import Design
from tamcli.models.additive.model import Additive
from tamcli.models.crowd import Crowd, Fitting
from tamcli.models.explanation import Explanation, Inquiry
from tamcli.models.networks.explanation import training_curves
from tamcli.models.networks.runtime import require_torch
from tamcli.models.networks.settings import Count, Rate, Training
from tamcli.settings import SettingError


class NeuralAdditive(Additive, Training):
    kind: Literal["neural"] = "neural"  # type: ignore[assignment]
    rounds: Annotated[int, Field(ge=1, le=100)] = 2
    """Of training each `n()` term and solving the model again."""
    batches: Count = 2000
    epochs: Count = 200
    batch_size: Count = 256
    lr: Rate = 0.02

    def variables(self, scope: Scope) -> Sequence[Variable]:
        if not any(isinstance(effect, Neural) for effect in compile_formula(self.formula, scope).effects):
            raise SettingError("it has no n() term to train. Add one, such as n(x1, x2), or use kind: tam.", "formula")
        return super().variables(scope)

    def fit(self, job: Job, panel: Panel, earlier: Arrays | None = None) -> Arrays:
        require_torch(self.kind, job.device)
        from tamcli.models.networks.neural.backfitting import backfit

        return backfit(self, job, panel)

    def fit_crowd(self, job: Job, crowd: Crowd, earlier: Arrays | None = None) -> Fitting:
        """The terms are trained on the sample, and are then a basis like any other."""
        formula, trained = compile_formula(self.formula, job.scope), crowd.on_sample(partial(self.fit, job))
        fitting = self.solve_crowd(
            formula, job, crowd, Design.restore(formula, trained) if len(trained["cells"]) else None
        )
        return replace(fitting, shared=fitting.shared | nested({"curves": within(trained, "curves")}))

    def explain(self, learnt: Arrays, inquiry: Inquiry) -> Explanation:
        additive = super().explain(learnt, inquiry)
        curves = [training_curves(name, curve) for name, curve in within(learnt, "curves").items()]
        return replace(additive, curves=pl.concat([additive.curves, *curves], how="diagonal_relaxed"))
