"""A pooled model's fit, as further rows see it."""

from dataclasses import dataclass, replace

import numpy as np

from tamcli.data.arrays import Array, lookup
from tamcli.models.additive.design import Design
from tamcli.models.additive.losses import Pinball, Square
from tamcli.models.additive.normal import Normal, normal_equations
from tamcli.models.additive.reweighting import Fit, fitted
from tamcli.models.additive.sample import Sample


@dataclass(frozen=True)
class Shared:
    design: Design
    low: Array
    """(groups, variables)"""
    high: Array
    groups: Array
    """Those that were fitted, which are the fit's cells."""
    fit: Fit

    def normal(self, sample: Sample, groups: Array, run: int | None, of_residuals: bool = False) -> Normal:
        """The normal equations of a sample whose cells are in these groups, under the weights that this fit gives."""
        sample, loss = replace(sample, low=self.low[groups], high=self.high[groups]), self.fit.loss
        if isinstance(loss, Square) and not of_residuals:
            return normal_equations(self.design, sample, run)
        # A group that the fit has not met starts from the level, with another group's spread.
        cell = lookup(self.groups, groups)
        fit = fitted(self.design, sample, self.fit.solution.coefficients[cell] * (cell >= 0)[:, None])
        if isinstance(loss, Pinball):
            loss = replace(loss, width=loss.width[cell])
        sample = loss.working(sample, fit, self.fit.spread[cell])
        return normal_equations(
            self.design, replace(sample, target=sample.target - fit * np.float64(of_residuals)), run
        )
