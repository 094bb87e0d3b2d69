"""`reconcile`: the coherent forecasts nearest to the given ones (Wickramasuriya, Athanasopoulos and Hyndman, 2019).

With C = [I, −A] stating that aggregates are the sums of their leaves, and W the errors' covariance, they are
ŷ − WCᵀ(CWCᵀ)⁻¹Cŷ. The engine adds the leaves up again, once they are within bounds.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from tamcli.data.aggregates import least_patience
from tamcli.data.arrays import Array, Arrays, distinct
from tamcli.data.hierarchy import Hierarchy
from tamcli.formula.scope import Scope
from tamcli.formula.sheets import Sheet, occasions, sheets
from tamcli.formula.variables import Variable
from tamcli.models.conjugate import conjugate_gradients
from tamcli.models.forecast import Forecast, Status
from tamcli.runtime.threads import thread_map
from tamcli.settings import SettingError
from tamcli.stack.base import Layer, Outline, Reading
from tamcli.stack.covariance import mean_squares, shrunk_covariance
from tamcli.stack.walk import Walk

MAX_ERRORS = 10_000_000
"""The covariance comes from the newest errors, up to this many."""
MIN_VARIANCE = 1e-10
"""Of the mean. Series that were never wrong may still disagree one day."""


class Reconcile(Layer):
    kind: Literal["reconcile"] = "reconcile"
    method: Literal["mint", "wls", "ols", "bottom-up"] = "mint"

    @property
    def adds_up(self) -> bool:
        return True

    def variables(self, scope: Scope, reads: Sequence[Outline]) -> Sequence[Variable]:
        if not scope.hierarchy:
            raise SettingError("reconcile needs a hierarchy. Add one at the top level: hierarchy: [[state, zone]].")
        return ()

    def fit(self, walk: Walk, reads: Sequence[Reading]) -> tuple[Arrays, Arrays, Forecast]:
        """Each half of the warm-up is reconciled with the other's errors, or `conformal` would find it too easy."""
        error, time = walk.hindsight - reads[0].forecast.point, walk.rows.time
        early = time < (time.min() + time.max() + 1) / 2 if len(time) else time > 0
        forecast = reads[0].forecast
        for half in (early, ~early):
            learnt = self._learn(walk, np.where(half, np.nan, error))
            forecast = self._reconciled(learnt, walk, replace(reads[0], forecast=forecast), np.flatnonzero(half))
        return self._learn(walk, error), {}, forecast

    def start(self, learnt: Arrays, count: int) -> Arrays:
        return {}

    def run(self, learnt: Arrays, state: Arrays, walk: Walk, reads: Sequence[Reading]) -> Forecast:
        return self._reconciled(learnt, walk, reads[0], np.arange(len(walk.rows)))

    def _learn(self, walk: Walk, error: Array) -> Arrays:
        """W = diag(variance) + factors·factorsᵀ. An aggregate whose variance is NaN has no say."""
        count, is_leaf = walk.known_series, walk.hierarchy.is_leaf
        variance, factors = np.full(count, 1.0 if self.method == "ols" else np.nan), np.zeros((count, 0))
        if self.method == "mint":
            variance, factors = shrunk_covariance(*_error_matrix(walk, error))
        elif self.method == "wls":
            variance = mean_squares(_error_matrix(walk, error)[0])
        known = ~np.isnan(variance)
        floor = MIN_VARIANCE * variance[known].mean() if (variance > 0).any() else 1.0
        typical = max(np.median(variance[known & is_leaf]), floor) if (known & is_leaf).any() else floor
        variance = np.where(is_leaf & ~known, typical, np.maximum(variance, floor))
        return {"variance": variance, "factors": factors, "typical": np.array(typical)}

    def _reconciled(self, learnt: Arrays, walk: Walk, read: Reading, some: Array) -> Forecast:
        """With `some` of the rows moved."""
        tree, base, rows = walk.hierarchy, read.forecast, walk.rows[some]
        fitted = walk.panel.ids < len(learnt["variance"])
        ids = np.where(fitted, walk.panel.ids, 0)
        variance = np.where(fitted, learnt["variance"][ids], np.where(tree.is_leaf, learnt["typical"], np.nan))
        # An aggregate's forecast speaks only for the leaves that its history has lately included.
        speaks = walk.panel.newest_target(rows.series, rows.origin) > rows.origin - least_patience(walk.job.grid)
        is_leaf = tree.is_leaf[rows.series]
        speaks &= is_leaf | (~read.asleep[some] & ~np.isnan(variance)[rows.series])
        projection = _Projection(tree, np.nan_to_num(variance), learnt["factors"][ids] * fitted[:, None])
        given, change = base.point[some], np.zeros(len(base.point))

        def project(sheet: Sheet) -> None:
            before = sheet.spread(given)
            after = tree.sums(before + projection.change(before, sheet.spread(speaks)))
            change[some[sheet.rows]] = sheet.gather(after - before)

        thread_map(project, list(sheets(rows, walk.panel.count)))
        status = base.status.copy()
        status[some[~is_leaf & ~speaks]] = Status.OK
        quantiles = None if base.quantiles is None else base.quantiles + change[:, None]
        return replace(base, point=base.point + change, quantiles=quantiles, status=status)


class _Projection:
    def __init__(self, tree: Hierarchy, variance: Array, factors: Array) -> None:
        self.leaves, self.aggregates = tree.leaves, np.flatnonzero(~tree.is_leaf)
        self.sums: Any = tree.summing[self.aggregates]
        self.variance, self.factors = variance[:, None], factors

    def change(self, forecast: Array, speaks: Array) -> Array:
        """(S, k) what to add to the leaves, for k occasions on which only the series that `speaks` marks take part."""
        change, upper, lower = np.zeros(forecast.shape), speaks[self.aggregates], speaks[self.leaves]
        own, below = self.variance[self.aggregates], self.variance[self.leaves] * lower
        upper_factors, lower_factors = self.factors[self.aggregates], self.factors[self.leaves]
        shares = self.sums.T

        def covariance(multipliers: Array) -> tuple[Array, Array]:
            """WCᵀx: its aggregates' rows and its leaves'."""
            pushed = shares @ multipliers * lower
            if not self.factors.size:
                return own * multipliers, -below * pushed
            common = upper_factors.T @ multipliers - lower_factors.T @ pushed
            return own * multipliers + upper_factors @ common, lower_factors @ common * lower - below * pushed

        def incoherence(of_aggregates: Array, of_leaves: Array) -> Array:
            return (of_aggregates - self.sums @ of_leaves) * upper

        # Equal variances give few distinct eigenvalues, which scaling by the diagonal would only scatter.
        diagonal = np.where(upper, own + self.sums @ below, np.inf) if np.ptp(self.variance) else 1.0
        multipliers, _ = conjugate_gradients(
            lambda x: incoherence(*covariance(x)),
            lambda x: x / diagonal,
            incoherence(forecast[self.aggregates], forecast[self.leaves] * lower),
            tolerance=1e-10,
            steps=5000,
        )
        change[self.leaves] = -covariance(multipliers)[1]
        return change


def _error_matrix(walk: Walk, error: Array) -> tuple[Array, float]:
    """(S, T) errors, NaN where missing and on one scale for all steps; and how many columns share a target."""
    known = np.flatnonzero(~np.isnan(error))
    column = occasions(walk.rows[known])
    column -= max(0, column.max(initial=0) + 1 - MAX_ERRORS // walk.known_series)
    known, column = known[column >= 0], column[column >= 0]
    errors = np.full((walk.known_series, column.max(initial=0) + 1), np.nan)
    errors[walk.ids[known], column] = error[known]
    variance = mean_squares(errors)[walk.ids[known]]
    step = walk.rows.step[known] - walk.job.steps[0]
    relative = error[known] ** 2 / np.where(variance > 0, variance, np.inf)
    growth = (np.bincount(step, relative) + 1) / (np.bincount(step, variance > 0) + 1)
    errors[walk.ids[known], column] /= np.sqrt(growth[step])
    return errors, errors.shape[1] / max(1, len(distinct(walk.rows.time[known])))
