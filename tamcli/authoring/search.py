"""`search`: evolve formulas on the data before the backtest, and write those that help into the spec."""

import math
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import numpy as np

from tamcli.authoring.finals import LAYERS, Holdout, Verdict, entry_name, judge
from tamcli.authoring.grafting import free_name, graft
from tamcli.authoring.islands import Brief, Evolved, evolve, make_islands
from tamcli.authoring.terms import Terms
from tamcli.authoring.traits import Traits
from tamcli.authoring.writing import Draft
from tamcli.data.duration import Duration
from tamcli.data.panel import Panel
from tamcli.data.reading.load import Source
from tamcli.data.times import first_step_of
from tamcli.effects.formula import AUTO
from tamcli.engine.inputs import read_panel
from tamcli.engine.known import as_of
from tamcli.engine.period import choose_period
from tamcli.errors import DataError, Problem, SpecError, UsageError
from tamcli.formula.job import Job
from tamcli.formula.parser import Call, Constant, FormulaError, Tree, parse_formula
from tamcli.runtime.progress import note
from tamcli.runtime.threads import using_jobs
from tamcli.spec.load import SpecSource, load_spec, parse_spec
from tamcli.spec.plan import make_job, make_plan
from tamcli.spec.spec import DEFAULT_MODEL, BacktestSettings, Spec

DEFAULT_BUDGET = "60s"
FINALS_SHARE = 0.3
"""Of the budget, kept for backtesting what was found."""
MAX_POSITIONS = 500_000
"""Of larger data, a random sample of the series is searched."""


@dataclass(frozen=True)
class Search:
    draft: Draft
    improved: bool
    leaderboard: list[dict[str, Any]]
    """The best formula of each way of pooling and grouping. Errors are MAE over seasonal naive's."""
    verdict: Verdict
    generations: int
    evaluations: int
    last_seen: str

    @property
    def spec(self) -> Spec:
        return self.draft.spec


def search(
    spec: SpecSource,
    data: Source,
    *,
    budget: str | None = None,
    generations: int | None = None,
    population: int = 12,
    experts: int = 2,
    seed: int = 0,
    jobs: int | None = None,
) -> Search:
    """Stop after `budget` (by default 60s) or `generations`; the same seed and generations give the same spec."""
    began, seconds = monotonic(), _seconds(budget, generations)
    if min(population - 1, experts, seed + 1, 1 if generations is None else generations) < 1:
        raise UsageError(
            "A search needs a population of 2 or more, 1 expert or more, 1 generation or more, and a seed from 0."
        )
    start = parse_spec(spec)
    values, open_name, brief = _starting_point(start)
    spec = load_spec(values) if open_name else load_spec(start)
    panel = read_panel(spec.data, data, spec.hierarchy)
    job = make_job(spec, make_plan(spec, panel.grid.frequency, panel.levels), panel.grid)
    holdout, earlier = _split(spec, job, panel, seed)
    with using_jobs(jobs):
        incumbent = None if open_name else holdout.errors(values)
        terms = Terms.of(Traits(earlier, len(job.steps)), brief.transform)
        if not (islands := make_islands(terms, job, brief, population, seed)):
            raise _too_short(job)
        evolved = evolve(islands, experts, generations, began + (1 - FINALS_SHARE) * seconds)
        found = _named(evolved, terms.target, values, open_name)
        finalists = dict(list(found.items())[:experts])
        if open_name:
            values["models"][open_name] = finalists[open_name]
        rivals = holdout.errors(_contest(values, finalists))[0]
        start_errors, final = incumbent or holdout.errors(values)
    if start_errors.is_empty():
        raise _too_short(job)
    verdict = judge(start_errors, final, rivals, list(finalists))
    if verdict.chosen:
        values = graft(values, make_plan(load_spec(values), panel.grid.frequency, panel.levels), finalists, verdict)
    improved, last_seen = bool(open_name or verdict.chosen), panel.grid.label(holdout.period.end.max())
    options = f"--seed {seed} --generations {evolved.generations} --population {population} --experts {experts}"
    draft = Draft(values, {(): f"Written by tam search {options}, from the data up to {last_seen}."})
    if not improved:
        draft = Draft(_as_written(start), original="\n".join(start.document.lines))
    board = [
        {"name": name, **settings, "terms": len(best.terms), "columns": best.width, "validation": best.error}
        | {"holdout": {kind or "alone": verdict.scores.get(entry_name(name, kind)) for kind in (None, *LAYERS)}}
        | {"kept": name in verdict.chosen or name == open_name}
        for (name, settings), (_, best) in zip(found.items(), evolved.leaders, strict=True)
    ]
    return Search(draft, improved, board, verdict, evolved.generations, evolved.evaluations, last_seen)


def _seconds(budget: str | None, generations: int | None) -> float:
    if budget is None and generations is not None:
        return math.inf
    try:
        span = Duration.parse(budget or DEFAULT_BUDGET)
    except ValueError:
        raise UsageError(f"--budget {budget} is not a length of time. Write one such as 60s, 5m or 1h.") from None
    return span.microseconds / 1e6 or span.count


def _as_written(spec: Spec) -> dict[str, Any]:
    """In the user's own order and spelling, but for models and layers, which are in their long form."""
    values = spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return dict(spec.document.values or values) | {key: values[key] for key in ("models", "stack") if key in values}


def _starting_point(spec: Spec) -> tuple[dict[str, Any], str | None, Brief]:
    """The spec in its long form, the model whose formula is left to the search, and what the formulas say."""
    written = _as_written(spec)
    models = written.get("models") or {DEFAULT_MODEL: {"formula": spec.formula}}
    values = {
        "models" if key == "formula" else key: models if key in ("formula", "models") else value
        for key, value in written.items()
    }
    trees: dict[str, Tree] = {}
    for name, settings in models.items():
        if settings.get("kind", DEFAULT_MODEL) == DEFAULT_MODEL:
            try:
                trees[name] = parse_formula(settings["formula"])
            except FormulaError as error:
                raise SpecError(
                    f"{spec.document.place(('models', name, 'formula') if spec.models else ('formula',))}: {error}"
                ) from None
    autos = [
        (name, term)
        for name, tree in trees.items()
        for term in tree.terms
        if isinstance(term, Call) and term.function.name in AUTO
    ]
    if len(autos) > 1:
        raise SpecError(f"{spec.document.name} has auto() more than once. Keep one; --experts sets how many are found.")
    if not trees:
        return values, None, Brief(None, (), (), "")
    name, auto = autos[0] if autos else (next(iter(trees)), None)
    tree = trees[name]
    transform = tree.target.function.name if isinstance(tree.target, Call) else None
    terms = [term.text for term in tree.terms if term is not auto and not isinstance(term, Constant)]
    terms = [text for text in terms if not text.startswith("offset")]
    if auto is None:
        return values, None, Brief(transform, (), terms, "")
    variables, groups = [node.text for node in auto.positional], ", ".join(group.text for group in tree.groups)
    # Until it is found, a formula that names the same things stands in, so that they are checked.
    models[name] = {
        "formula": f"{tree.target.text} ~ {' + '.join([*terms, *variables]) or 1}" + (f" | {groups}" if groups else "")
    }
    return values, name, Brief(transform, variables, terms, groups)


def _split(spec: Spec, job: Job, panel: Panel, seed: int) -> tuple[Holdout, Panel]:
    """The last stretch before the backtest period, for the finals, and all before that, for the evolution."""
    settings = spec.backtest
    if settings.start is None:
        test_start = choose_period(job, panel, settings, None, None, None, None).start
        first = panel.grid.label(test_start.max())
        note(f"There is no backtest.start, so the default test period, from {first}, is left unseen.")
    else:
        test_start = np.full(panel.count, first_step_of(settings.start, panel.grid, "backtest.start"))
    seen = as_of(panel, job.latest_origin(test_start - job.steps[0]), spec.hierarchy)[0]
    if len(seen.target) > MAX_POSITIONS and not spec.hierarchy:
        order = np.random.default_rng(seed).permutation(seen.count)
        chosen = np.sort(order[: np.searchsorted(np.cumsum(seen.lengths[order]), MAX_POSITIONS) + 1])
        seen = replace(seen.select(chosen), ids=np.arange(len(chosen)))
    try:
        period = choose_period(job, seen, BacktestSettings(), None, None, None, None)
    except UsageError:
        raise _too_short(job) from None
    return Holdout(seen, period), as_of(seen, period.origins(np.arange(1))[0], spec.hierarchy)[0]


def _named(evolved: Evolved, target: str, values: dict[str, Any], open_name: str | None) -> dict[str, dict[str, Any]]:
    taken = {*values["models"], *(layer.get("name") for layer in values.get("stack", ()))}
    found: dict[str, dict[str, Any]] = {}
    for layout, best in evolved.leaders:
        name = open_name if open_name and not found else free_name("found", taken | found.keys())
        found[name] = layout.settings(target, best.terms)
    return found


def _contest(values: dict[str, Any], experts: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The experts alone, and under each layer."""
    stack = [{"kind": kind, "name": entry_name(name, kind), "of": name} for name in experts for kind in LAYERS]
    return values | {"models": experts, "stack": stack, "quantiles": [], "backtest": {}}


def _too_short(job: Job) -> DataError:
    message = (
        f"Too little history to search: it takes several horizons of {job.reach} steps before the backtest period. "
        "Give more rows, or set a later backtest.start."
    )
    return DataError(Problem("short-history", message))
