"""What a search may write: the legal variables, and the effects that each can take."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tamcli.authoring.terms import MAX_LEVELS, Terms
from tamcli.data.duration import DAY, Duration
from tamcli.data.panel import Panel
from tamcli.formula.calendar import Calendar
from tamcli.formula.job import Job
from tamcli.formula.parser import FormulaError
from tamcli.formula.variables import Variable

Term = tuple[str, ...]
"""One effect, or the margins of a `te`."""

_KNOTS = (4, 10, 24, 60)
_HARMONICS = (2, 5, 12, 30)


def spelt(term: Term) -> str:
    return term[0] if len(term) == 1 else f"te({', '.join(term)})"


@dataclass(frozen=True)
class Vocabulary:
    shapes: dict[str, list[str]]
    """Each variable's effects, from the plainest to the finest."""
    drivers: list[str]
    """The variables that are not the target's history, among which interactions are looked for first."""
    drifting: list[str]
    """Those that move with time itself. Forecasts always lie outside their range, so they enter no interaction."""

    @cached_property
    def ladder_of(self) -> dict[str, list[str]]:
        return {shape: ladder for ladder in self.shapes.values() for shape in ladder}

    def term(self, text: str) -> Term:
        """A bare variable as its plainest effect."""
        return (self.shapes[text][0],) if text in self.shapes else (text,)


def make_vocabulary(terms: Terms, job: Job, only: Sequence[str]) -> Vocabulary:
    """Over every legal variable, or `only` those."""
    shapes, drivers, drifting = {}, [], []
    for text in dict.fromkeys(only or _candidates(terms, job)):
        try:
            variable = job.scope.parse(text)
        except FormulaError:
            if only:
                raise
            continue
        if ladder := _ladder(text, variable, terms, job):
            shapes[text] = ladder
            if _drifts(variable, terms.traits.panel):
                drifting.append(text)
            elif not variable.lookback(job.grid):
                drivers.append(text)
    return Vocabulary(shapes, drivers, drifting)


def _drifts(variable: Variable, panel: Panel) -> bool:
    if variable == Calendar("trend"):
        return True
    if not variable.sources or not variable.sources[0].ahead:
        return False
    values = variable.sources[0].values(panel)
    known = ~np.isnan(values)
    return bool(np.ptp(values[known]) > 0 and abs(np.corrcoef(values[known], panel.times[known])[0, 1]) > 0.98)


def _candidates(terms: Terms, job: Job) -> list[str]:
    """Some may leak or make no sense for this data; the leakage rule weeds those out."""
    traits, target, rhythm = terms.traits, terms.target, terms.rhythm
    calendar = {
        "time_of_day": DAY,
        "day_of_week": 7 * DAY,
        "day_of_month": 28 * DAY,
        "day_of_year": 28 * DAY,
        "month": 300 * DAY,
    }
    spans = {"time_of_day": 2, "day_of_week": 14, "day_of_month": 180, "day_of_year": 500, "month": 500}
    texts = [
        name
        for name, cycle in calendar.items()
        if 0 < traits.step < cycle and traits.length * traits.step > spans[name] * DAY
    ]
    texts += ["holiday", "trend", *(["step"] if len(job.steps) > 1 else [])]
    reads = [*terms.newest(4), *terms.means(), *terms.seasons()]
    reads += [f"{function}({target}, {traits.span(rhythm.short)})" for function in ("min", "max", "mean")]
    reads += [f"ewm({target}, {halflife})" for halflife in (2, max(3, rhythm.short // 2))]
    reads += [f"lag({target}, {Duration(n * season.count, season.unit)})" for season in traits.seasons for n in (1, 2)]
    for column in traits.columns:
        name = column.name
        texts.append(name)
        reads += [f"last({name})", f"lag({name}, 1)", *(f"seasonal({name}, {season})" for season in traits.seasons)]
        if column.persistence > 0.3 and column.kind != "static":
            reads += [f"mean({name}, {traits.span(rhythm.short)})", f"ewm({name}, {max(2, rhythm.short // 4)})"]
            reads += [
                f"{function}({name}, {traits.span(rhythm.short)})" for function in ("min", "max") if column.is_graded
            ]
    statics = {column.name for column in traits.columns if column.kind == "static"}
    reads = [text for text in reads if not any(f"({name}" in text for name in statics)]
    return [*texts, *reads]


def _ladder(text: str, variable: Variable, terms: Terms, job: Job) -> list[str]:
    traits = terms.traits
    if variable.lookback(job.grid) > max(1, traits.length // 3):
        return []
    levels = (
        len(variable.levels(traits.panel, job.steps)) if variable.is_discrete else traits.length * traits.panel.count
    )
    if levels < 2:
        return []
    if job.scope.is_category(variable):
        return [f"c({text})"] if levels <= MAX_LEVELS else []
    if variable.cycle:
        waves = [f"f({text}, m={m}, cyclic=True)" for m in _HARMONICS if 2 * m < levels]
        return [*waves, f"c({text})"] if levels <= 48 else waves
    # A fine spline's slope at its edge is mostly noise, and a drifting variable would follow it for ever.
    coarse = 0 if _drifts(variable, traits.panel) else 10
    curves = [f"s({text}, k={k}{', extrapolate=constant' * (k > coarse)})" for k in _KNOTS if 2 * k < levels]
    return [f"l({text})", *curves, *([f"c({text})"] if 2 < levels <= 12 and variable.is_discrete else [])]
