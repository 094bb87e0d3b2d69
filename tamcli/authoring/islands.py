"""The ways of pooling and grouping that compete, each with a population of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from time import monotonic

import numpy as np

from tamcli.authoring.arena import Arena, Scored
from tamcli.authoring.evolution import Island, Layout, OutOfTime
from tamcli.authoring.folds import make_folds
from tamcli.authoring.terms import Terms
from tamcli.authoring.vocabulary import Term, make_vocabulary
from tamcli.data.duration import DAY
from tamcli.effects.formula import compile_formula
from tamcli.formula.job import Job
from tamcli.models.additive.pooled import PILOT_ROWS
from tamcli.runtime.progress import task
from tamcli.runtime.threads import thread_map

FIT_OPERATIONS = 3e10
"""A formula may be as wide as keeps one pass of its real fit to about this many multiplications."""
MAX_WIDTH = 1200
BEHIND = 1.1
"""After a few generations, islands this far behind the best are given up, down to the number of experts."""
TRIAL_GENERATIONS = 3


@dataclass(frozen=True)
class Brief:
    """What the spec says of the formulas to look for."""

    transform: str | None
    variables: Sequence[str]
    """The only ones allowed, if any."""
    terms: Sequence[str]
    """To start from."""
    groups: str
    """Imposed, if any."""


@dataclass(frozen=True)
class Evolved:
    leaders: list[tuple[Layout, Scored]]
    """Each island's best, the best first."""
    generations: int
    evaluations: int


def make_islands(terms: Terms, job: Job, brief: Brief, size: int, seed: int) -> list[Island]:
    vocabulary, panel = make_vocabulary(terms, job, brief.variables), terms.traits.panel
    given = [vocabulary.term(text) for text in brief.terms]
    plain: list[Term] = [(vocabulary.shapes[name][0],) for name in vocabulary.drivers if name != "step"]
    plain += [
        vocabulary.term(text)
        for text in (*terms.newest(2), *terms.means(), *terms.seasons())
        if text in vocabulary.shapes
    ]
    everything = " + ".join([*(ladder[0] for ladder in vocabulary.shapes.values()), *brief.terms]) or "1"
    islands = []
    for number, layout in enumerate(_layouts(terms, job, brief)):
        formula = compile_formula(
            f"{terms.target} ~ {everything}" + (f" | {layout.groups}" if layout.groups else ""), job.scope
        )
        if folds := make_folds(formula, layout.pool != "none", job, panel, np.random.default_rng([seed, number])):
            rows = min(PILOT_ROWS, len(panel.target) * len(job.steps) // job.interval + 1)
            widest = int(min(MAX_WIDTH, np.sqrt(FIT_OPERATIONS / rows), 2500 / np.sqrt(len(folds.owner))))
            starts: list[list[Term]] = [
                list(dict.fromkeys(plain))[:30],
                *([list(dict.fromkeys(given))] if given else []),
            ]
            islands.append(
                Island(layout, Arena(folds, terms.target), vocabulary, size, widest, 100 * seed + number, starts)
            )
    return islands


def evolve(islands: list[Island], experts: int, generations: int | None, deadline: float) -> Evolved:
    """Until the deadline or the last generation. One that is cut short does not count, so a rerun can repeat it all."""

    def check_time() -> None:
        if monotonic() > deadline:
            raise OutOfTime

    def advance(visitors: Sequence[Term], island: Island) -> None:
        island.advance(visitors, check_time)

    living, done, began = list(islands), 0, monotonic()
    leaders = [(island.layout, island.best) for island in islands]
    with task("Searching", generations or deadline - began) as progress:
        while living and done != generations:
            try:
                thread_map(partial(advance, min(living, key=lambda island: island.best.cost).best.terms), living)
            except OutOfTime:
                break
            done += 1
            leaders = [(island.layout, island.best) for island in islands]
            living.sort(key=lambda island: island.best.cost)
            if done >= TRIAL_GENERATIONS:
                close = [island for island in living if island.best.cost < BEHIND * living[0].best.cost]
                living = close[: max(experts, len(islands) - done + TRIAL_GENERATIONS - 1)]
            progress(1 if generations else monotonic() - began)
            began = monotonic()
    return Evolved(
        sorted(leaders, key=lambda leader: leader[1].cost), done, sum(one.arena.evaluations for one in islands)
    )


def _layouts(terms: Terms, job: Job, brief: Brief) -> list[Layout]:
    traits = terms.traits
    groups = ["step"] if len(job.steps) > 1 else []
    if job.grid.is_sub_daily and job.grid.season <= 96 and traits.length * traits.step > 60 * DAY:
        groups = ["time_of_day"] if job.interval >= len(job.steps) > 1 else [*groups, "time_of_day"]
    groups = [brief.groups] if brief.groups else [*groups, ""]
    separate = [
        group for group in groups if traits.length >= 100 * (len(job.steps) if group == "step" and job.every else 1)
    ]
    return [*(Layout("full", group) for group in groups), *(Layout("none", group) for group in separate)]
