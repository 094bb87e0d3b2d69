"""What `kalman` and `adaptive` share: a linear model of the base's error in each stream, kept up to date."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from tamcli.data.arrays import Array, Arrays, nested, within
from tamcli.data.duration import Duration
from tamcli.effects.linear import Linear
from tamcli.errors import SpecError
from tamcli.formula.history import Seasonal
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable
from tamcli.models.additive.design import Design
from tamcli.models.forecast import Forecast
from tamcli.models.naive import Naive
from tamcli.settings import Names, SettingError
from tamcli.stack import referee
from tamcli.stack.base import Layer, Outline, Reading
from tamcli.stack.feedback import portion, scan
from tamcli.stack.formula import LayerFormula, compile_layer_formula
from tamcli.stack.parts import corrected_names, corrected_parts
from tamcli.stack.regressors import Regressors
from tamcli.stack.residuals import RESIDUAL, start_residuals
from tamcli.stack.streams import Streams, parse_by
from tamcli.stack.walk import Walk

MAX_WIDTH = 500


@dataclass(frozen=True)
class Learner:
    """F candidate models in each stream."""

    coefficients: Callable[[Array], Array]
    """(n, F, width) for the streams that an index selects."""
    learn: Callable[[Array, Array, Array], None]
    """Takes distinct streams, their regressors and their targets."""
    is_ready: Callable[[Array], Array] | None = None
    """Which of these streams have learnt enough to be followed."""


class Correction(Layer):
    corrects_drift: ClassVar[bool] = True
    per_series: ClassVar[tuple[str, ...]] = ("unit", "sizes", "ranges")

    formula: str | None = None
    by: Names | None = None
    add_base_effects: bool

    @abstractmethod
    def prepare(self, formula: LayerFormula, learnt: Arrays) -> Arrays:
        """What the learner needs besides the regressors' own arrays: at least the count of `candidates`."""

    @abstractmethod
    def blank(self, learnt: Arrays) -> Arrays:
        """One stream's state before it has learnt."""

    @abstractmethod
    def learner(self, learnt: Arrays, state: Arrays) -> Learner:
        """Each array of the state has an entry for each stream here."""

    def builds_on_base(self, formula: LayerFormula) -> bool:
        """Whether it models the base's error, as opposed to the target."""
        return True

    def default_formula(self, scope: Scope) -> str:
        span = scope.horizon if scope.horizon.unit else Duration(max(scope.horizon.count, 6))
        terms = [f"last({RESIDUAL})", f"mean({RESIDUAL}, {span})"]
        seasonal = Naive().variables(scope)[0]
        if isinstance(seasonal, Seasonal) and seasonal.period != Duration(1):
            terms.append(f"seasonal({RESIDUAL}, {seasonal.period})")
        return f"{RESIDUAL} ~ {' + '.join(terms)}"

    def variables(self, scope: Scope, reads: Sequence[Outline]) -> Sequence[Variable]:
        formula = self._compiled(scope, reads[0])
        return [*formula.formula.inputs, *(self._by(scope, formula) or ())]

    def outline(self, name: str, scope: Scope, reads: Sequence[Outline]) -> Outline:
        base = reads[0]
        formula = self._compiled(scope, base)
        groups = self._by(scope, formula)
        terms = zip(formula.formula.names, formula.formula.effects, strict=True)
        weights = ["level", *(term for term, effect in terms if isinstance(effect, Linear))]
        weights += [f"effect({part})" for part in base.part_names if self.add_base_effects]
        return Outline(name, base.groups if groups is None else groups, corrected_names(base, name), weights)

    @property
    def needs_parts(self) -> bool:
        return self.add_base_effects or "effect" in (self.formula or "")

    def fit(self, walk: Walk, reads: Sequence[Reading]) -> tuple[Arrays, Arrays, Forecast]:
        base, scope = reads[0], walk.job.scope
        formula = self._compiled(scope, base.outline)
        learnt = Regressors(formula, self.add_base_effects).learn(walk, base)
        if (width := int(learnt["width"])) > MAX_WIDTH:
            raise SpecError(
                f"{self.kind} would have {width:,} coefficients; the limit is {MAX_WIDTH}. Shrink its formula."
            )
        learnt |= self.prepare(formula, learnt)
        size = sum(values.size for values in self.blank(learnt).values())
        streams = Streams.learn(self._by(scope, formula), base.outline.groups, walk, size)
        learnt |= streams.arrays() | {"handicaps": np.zeros((streams.count, 1 + learnt["candidates"]))}
        if learnt["candidates"] > 1:
            rows = self._scan(learnt, self.start(learnt, walk.known_series), walk, base, formula)
            known = (rows["stream"] >= 0) & ~np.isnan(walk.hindsight)
            truth = ((walk.hindsight - base.forecast.point) / rows["unit"])[known]
            losses = referee.surprise(truth, rows["candidates"][known])
            learnt["handicaps"] = referee.handicaps(
                losses, rows["stream"][known] % streams.count, streams.count, walk.known_series
            )
        state = self.start(learnt, walk.known_series)
        return learnt, state, self.run(learnt, state, walk, reads)

    def learn_block(self, walk: Walk, reads: Sequence[Reading]) -> Arrays:
        return Regressors(self._compiled(walk.job.scope, reads[0].outline), self.add_base_effects).learn(walk, reads[0])

    def start(self, learnt: Arrays, count: int) -> Arrays:
        blank = self.blank(learnt) | {"losses": np.zeros(1 + learnt["candidates"])}
        shape = (count, int(learnt["streams"]))
        streams = {name: np.broadcast_to(values, shape + values.shape).copy() for name, values in blank.items()}
        return nested({"streams": streams, "residuals": start_residuals(count, int(learnt["memory"]))})

    def run(self, learnt: Arrays, state: Arrays, walk: Walk, reads: Sequence[Reading]) -> Forecast:
        base = reads[0].forecast
        formula = self._compiled(walk.job.scope, reads[0].outline)
        rows = self._scan(learnt, state, walk, reads[0], formula)
        active = rows["stream"] >= 0
        change = np.where(active, rows["change"] * rows["unit"], 0)
        design = Design.restore(formula.formula, learnt)
        lines = [
            at.start for at, one in zip(design.columns, formula.formula.effects, strict=True) if isinstance(one, Linear)
        ]
        return replace(
            base,
            point=base.point + change,
            quantiles=None if base.quantiles is None else base.quantiles + change[:, None],
            parts=corrected_parts(reads[0], change),
            weights=rows["coefficients"][:, [0, *lines, *range(design.width, learnt["width"])]] * active[:, None],
        )

    def _scan(self, learnt: Arrays, state: Arrays, walk: Walk, base: Reading, formula: LayerFormula) -> Arrays:
        """Errors and corrections are in units of the series' usual error."""
        with portion(state, "residuals") as residuals:
            regressors, unit = Regressors(formula, self.add_base_effects).read(learnt, residuals, walk, base)
        _, stream = Streams.restore(self._by(walk.job.scope, formula), base.outline.groups, learnt).of(walk)
        stream, unit = np.where(unit > 0, stream, -1), np.where(unit > 0, unit, 1)
        flat = {name: values.reshape(-1, *values.shape[2:]) for name, values in within(state, "streams").items()}
        learner, losses, handicaps = self.learner(learnt, flat), flat["losses"], learnt["handicaps"]
        refereed, replaces = learnt["candidates"] > 1, not self.builds_on_base(formula)

        def issue(rows: Arrays) -> None:
            own = rows["own"]
            coefficients = learner.coefficients(own)
            candidates = np.matvec(coefficients, rows["regressors"], out=rows["candidates"])
            if replaces:
                candidates -= (rows["point"] / rows["unit"])[:, None]
            if learner.is_ready:
                candidates *= learner.is_ready(own)[:, None]
            if refereed:
                shares = referee.shares(losses[own] + handicaps[rows["stream"] % len(handicaps)])
                np.vecdot(shares, candidates, out=rows["change"])
                np.vecmat(shares, coefficients, out=rows["coefficients"])
            else:
                rows["coefficients"][:] = coefficients[:, 0]

        def learn(rows: Arrays) -> None:
            error = (rows["truth"] - rows["point"]) / rows["unit"]
            if refereed:
                referee.record(losses, rows["own"], error, rows["candidates"])
                error = referee.believable(error, rows["regressors"], rows["candidates"])
            learner.learn(rows["own"], rows["regressors"], error + rows["point"] / rows["unit"] if replaces else error)

        fields = {"stream": stream, "regressors": regressors, "unit": unit, "point": base.forecast.point}
        fields["candidates"] = np.empty((len(stream), int(learnt["candidates"])))
        passing = {"coefficients": np.empty(regressors.shape)} | ({"change": np.empty(len(stream))} if refereed else {})
        rows = scan(walk, state, fields, issue, learn, passing)
        return rows if refereed else rows | {"change": rows["candidates"][:, 0]}

    def _compiled(self, scope: Scope, base: Outline) -> LayerFormula:
        text = self.formula or self.default_formula(scope)
        if not self.formula and RESIDUAL in (scope.target.name, *scope.schema.inputs):
            raise SettingError(f"a column named {RESIDUAL} hides the base's errors from {self.kind}. Rename it.")
        return compile_layer_formula(text, scope, base)

    def _by(self, scope: Scope, formula: LayerFormula) -> Sequence[Variable] | None:
        if formula.formula.groups and self.by is not None:
            raise SettingError("the formula already has groups after |. Give them in one place.", "by")
        return formula.formula.groups or parse_by(self.by, scope)
