"""Fitting the cells of a sample under any loss or family: one least-squares solve, or a few reweighted ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from tamcli.data.arrays import Array
from tamcli.effects.namespace import to_numpy
from tamcli.models.additive.design import Design, Penalty
from tamcli.models.additive.families import FAMILIES, Family
from tamcli.models.additive.losses import HUBER_REACH, Huber, Likelihood, Loss, Pinball, Square, robust_spread
from tamcli.models.additive.method import Method
from tamcli.models.additive.normal import Normal, normal_equations
from tamcli.models.additive.sample import Sample
from tamcli.models.additive.solve import REML_STEPS, Solution, solve
from tamcli.models.additive.terms import terms

PINBALL_PASSES = 12
LONGEST_LEAP = 4
TUNING_PASSES = 4
"""A family's λ moves in so many passes and is then held, so that the rest converge."""
MAX_PASSES = 40
TOLERANCE = 1e-9
STEPS_PER_PASS = 3
"""Of REML, which goes on from where the pass before stopped."""


@dataclass(frozen=True)
class Fit:
    loss: Loss
    solution: Solution
    spread: Array
    """(cells,) the residuals' robust standard deviation, where the loss needs it."""
    means: Array
    """(cells, p) of the columns."""
    kept: Array
    """The Gram matrices of the cells that were asked for."""


@dataclass(frozen=True)
class Fitter:
    design: Design
    penalty: Penalty
    owner: Array
    """(cells,) consecutive cells with one owner share their λ."""
    run: int
    keep: Array
    """The positions of the cells whose Gram matrices to keep."""

    def fit(self, sample: Sample, method: Method, quantiles: Sequence[float]) -> list[Fit]:
        """The point forecast's fit and, under pinball loss, one more for each quantile."""
        unit = np.ones(len(sample.counts))
        if method.family != "gaussian":
            return [self._likelihood(sample, FAMILIES[method.family])]
        if method.loss == "square":
            return [self._pass(sample, Square(), 0, unit, None, REML_STEPS)]
        robust = self._huber(sample)
        if method.loss == "huber":
            return [robust]
        fits = {level: self._pinball(sample, robust, level) for level in {0.5, *quantiles}}
        return [fits[level] for level in (0.5, *quantiles)]

    def solved(self, normal: Normal, loss: Loss, spread: Array, strength: Array | None, steps: int) -> Fit:
        means, kept = to_numpy(normal.gram[:, 0, :-1] / normal.gram[:, 0, :1]), to_numpy(normal.gram[self.keep])
        return Fit(loss, solve(self.penalty, normal, self.owner, strength, steps), spread, means, kept)

    def run_for(self, steps: int) -> int | None:
        return self.run if steps and np.isnan(self.penalty.strength).any() else None

    def _pass(self, sample: Sample, loss: Loss, fit: Array, spread: Array, before: Fit | None, steps: int) -> Fit:
        normal = normal_equations(self.design, loss.working(sample, fit, spread), self.run_for(steps))
        return self.solved(normal, loss, spread, before and before.solution.strength, steps)

    def _huber(self, sample: Sample) -> Fit:
        """Three passes. The first weights come from the targets alone, so that no fit gives a wild one its full weight,
        and λ is chosen only in the last, once the wild ones are known."""
        result = self._pass(sample, Huber(), 0, 2 * robust_spread(sample, sample.target), None, 0)
        for loss, steps in ((Huber(), 0), (Huber(HUBER_REACH), REML_STEPS)):
            fit = fitted(self.design, sample, result.solution.coefficients)
            result = self._pass(sample, loss, fit, robust_spread(sample, sample.target - fit), None, steps)
        return result

    def _pinball(self, sample: Sample, robust: Fit, level: float) -> Fit:
        # He, Pan, Tan and Zhou's bandwidth for smoothed quantile regression.
        width = ((self.design.width + np.log1p(sample.counts)) / sample.counts) ** 0.4
        loss, result = Pinball(level, np.clip(width / 2, 0.02, 0.25)), robust
        shift = sample.by_row(NormalDist().inv_cdf(level) * robust.spread)
        fits = [fitted(self.design, sample, robust.solution.coefficients) + shift]
        for _ in range(PINBALL_PASSES):
            fits = [_leap(sample, *fits)] if len(fits) == 3 else fits
            result = self._pass(sample, loss, fits[-1], robust.spread, result, 0)
            fits.append(fitted(self.design, sample, result.solution.coefficients))
        # Weights of 1/|residual| overstate what the rows say, so standard errors are those of the robust fit.
        solution = replace(robust.solution, coefficients=result.solution.coefficients)
        return replace(robust, loss=loss, solution=solution)

    def _likelihood(self, sample: Sample, family: Family) -> Fit:
        total, extra = family.prior
        mean = (sample.mean(sample.target) * sample.counts + total) / (sample.counts + extra)
        fit, result = family.link((sample.target + sample.by_row(mean)) / 2) - sample.offset, None
        for number in range(MAX_PASSES):
            steps = STEPS_PER_PASS if number < TUNING_PASSES else 0
            result = self._pass(sample, Likelihood(family), fit, np.ones(len(mean)), result, steps)
            fit, before = fitted(self.design, sample, result.solution.coefficients), fit
            # A mean on its way to 0, as in a group without any count, has arrived once it is negligible.
            now, then = (family.mean(eta + sample.offset) for eta in (fit, before))
            if not self.run_for(steps) and (abs(now - then) <= TOLERANCE * (now + sample.by_row(mean))).all():
                break
        assert result
        return result


def _leap(sample: Sample, first: Array, second: Array, third: Array) -> Array:
    """Where three successive (n,) fits are heading (Varadhan and Roland's SQUAREM). Far quantiles crawl without it."""
    step, bend = second - first, third - 2 * second + first
    length = sample.by_row(np.sqrt(sample.mean(step**2) / (sample.mean(bend**2) + 1e-300)).clip(1, LONGEST_LEAP))
    return first + 2 * length * step + length**2 * bend


def fitted(design: Design, sample: Sample, coefficients: Array) -> Array:
    """(n,) Φθ, from (cells, p)."""
    ranges = (sample.low, sample.high)
    return terms(design, sample.cells, sample.values, ranges, coefficients[:, None], sample.device)[0]
