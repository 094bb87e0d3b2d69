"""What `dense` and `tft` share as models."""

from abc import abstractmethod
from dataclasses import replace
from types import ModuleType
from typing import Annotated, ClassVar

import numpy as np
from pydantic import ConfigDict, Field

from tamcli.data.arrays import Arrays, within
from tamcli.data.duration import Span
from tamcli.data.keys import match_series
from tamcli.data.panel import Panel
from tamcli.errors import DataError, Problem
from tamcli.formula.job import Job
from tamcli.formula.rhythm import Rhythm
from tamcli.formula.rows import Rows
from tamcli.formula.scope import Scope
from tamcli.models.base import Model
from tamcli.models.crowd import Crowd, Fitting
from tamcli.models.explanation import Explanation, Inquiry
from tamcli.models.forecast import Forecast, Status
from tamcli.models.networks.explanation import explain_network
from tamcli.models.networks.runtime import require_torch
from tamcli.models.networks.settings import Training
from tamcli.settings import SettingError


class Network(Model, Training):
    # The spec's key `lookback` is also the name of every model's method, so its field has an alias.
    model_config = ConfigDict(serialize_by_alias=True)

    shares_mean: ClassVar[str]
    """How to read the shares that `tam explain` gives its inputs."""

    members: Annotated[int, Field(ge=1, le=64)] = 2
    """Networks with seeds of their own, whose forecasts are averaged."""
    period: Span | None = None
    """The season, where it is not the frequency's natural one."""

    @abstractmethod
    def implementation(self) -> ModuleType:
        """The module with its `fit`, `predict` and `inspect`, which imports torch."""

    def fit(self, job: Job, panel: Panel, earlier: Arrays | None = None) -> Arrays:
        require_torch(self.kind, job.device)
        if np.isnan(panel.target).all():
            message = (
                f"Every '{panel.schema.target_name}' is missing, so a {self.kind} model has nothing to learn from."
            )
            raise DataError(Problem("no-target", f"{message} Give data with known targets."))
        learnt: Arrays = self.implementation().fit(self, job, panel, earlier)
        return learnt

    def fit_crowd(self, job: Job, crowd: Crowd, earlier: Arrays | None = None) -> Fitting:
        """It knows the sample's series by their places there, and takes the others for new ones."""
        keys = crowd.on_sample(lambda sample: sample.keys)

        def own(block: Panel) -> Arrays:
            places = np.append(match_series(keys, block.keys), -1)
            return {"places": np.where(places < 0, keys.height, places)}

        return Fitting(super().fit_crowd(job, crowd, earlier).shared, own)

    def predict(self, learnt: Arrays, job: Job, panel: Panel, rows: Rows, parts: bool = False) -> Forecast:
        require_torch(self.kind, job.device)
        if "series" not in learnt or not len(rows):
            # No series had moved and then been forecast, so there was nothing to train on.
            point = np.full(len(rows), np.nan)
            quantiles = np.tile(point[:, None], len(job.quantiles)) if job.quantiles else None
            return Forecast(point, np.full(len(rows), Status.SHORT_HISTORY, np.uint8), quantiles)
        forecast: Forecast = self.implementation().predict(self, learnt, job, _as_trained(learnt, panel), rows)
        return forecast

    def explain(self, learnt: Arrays, inquiry: Inquiry) -> Explanation:
        """Of the inquiry's rows or, without any, of the latest training rows, which `fit` inspected."""
        if "series" not in learnt:
            return Explanation(notes=("No series had enough history to train on, so it forecasts seasonal naive.",))
        insight = within(learnt, "insight")
        if inquiry.panel is not None and inquiry.rows is not None and len(inquiry.rows):
            require_torch(self.kind, inquiry.job.device)
            panel = _as_trained(learnt, inquiry.panel)
            insight = self.implementation().inspect(self, learnt, inquiry.job, panel, inquiry.rows)
        return explain_network(learnt, insight, self.members, self.shares_mean)

    def rhythm(self, job: Job) -> Rhythm:
        return Rhythm.of(job.grid, self.period)

    def check_spans(self, scope: Scope, **spans: Span | None) -> None:
        for key, span in {"period": self.period, **spans}.items():
            try:
                if span and scope.frequency:
                    span.in_steps(scope.frequency)
            except ValueError as error:
                raise SettingError(str(error), key) from None


def _as_trained(learnt: Arrays, panel: Panel) -> Panel:
    return replace(panel, ids=learnt["places"].take(panel.ids, mode="clip")) if "places" in learnt else panel
