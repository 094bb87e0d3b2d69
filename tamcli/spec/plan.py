"""A spec's models and layers, wired together and checked against what may be known."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from tamcli.data.aggregates import least_patience
from tamcli.data.duration import DAY, Duration
from tamcli.data.grid import Grid
from tamcli.errors import LeakageError, SpecError, did_you_mean
from tamcli.evaluation.trial import BASELINE
from tamcli.formula.job import Job
from tamcli.formula.parser import FormulaError
from tamcli.formula.scope import MAX_SPAN, Scope
from tamcli.formula.variables import Variable
from tamcli.models.base import Model
from tamcli.models.external import External
from tamcli.models.registry import MODELS
from tamcli.settings import KeyPath, SettingError
from tamcli.spec.spec import DEFAULT_MODEL, Spec
from tamcli.stack.base import Layer, Outline
from tamcli.stack.conformal import Conformal
from tamcli.stack.reconcile import Reconcile

MAX_HORIZON = 100_000


@dataclass(frozen=True)
class Stage:
    """A layer, and the names of what it reads."""

    layer: Layer
    reads: Sequence[str]


@dataclass(frozen=True)
class Plan:
    scope: Scope
    models: dict[str, Model]
    stages: dict[str, Stage]
    outlines: dict[str, Outline]

    @property
    def final(self) -> str:
        return list(self.stages or self.models)[-1]

    def feeding(self, names: Iterable[str]) -> "Plan":
        """Only these entries and what they read."""
        needed = set(names)
        for name, stage in reversed(self.stages.items()):
            needed.update(stage.reads if name in needed else ())
        models = {name: model for name, model in self.models.items() if name in needed}
        return Plan(self.scope, models, {n: stage for n, stage in self.stages.items() if n in needed}, self.outlines)

    def lookback(self, job: Job) -> int:
        """The steps of history that a forecast needs, counting its origin."""
        of_layers = [variable.lookback(job.grid) for variable in self._layer_variables()]
        # An aggregate's value depends on which leaves were known shortly before.
        of_sums = least_patience(job.grid) if self.scope.hierarchy else 0
        return max([*of_layers, *(model.lookback(job) for model in self.models.values())]) + of_sums

    def future_inputs(self, optional: bool = False) -> list[str]:
        """The columns that must be known at every forecast time. An external expert's is `optional`: it can sleep."""
        mixed = self.feeding(name for name, stage in self.stages.items() if len(stage.reads) > 1).models
        models = [one for name, one in self.models.items() if optional or not (name in mixed and type(one) is External)]
        sources = [source for variable in self._layer_variables() for source in variable.sources if source.ahead]
        of_layers = {source.issued or source.name for source in sources}
        return sorted(of_layers.union(*(model.future_inputs(self.scope) for model in models)))

    def _layer_variables(self) -> list[Variable]:
        return [
            variable
            for stage in self.stages.values()
            for variable in stage.layer.variables(self.scope, [self.outlines[name] for name in stage.reads])
        ]


def make_plan(spec: Spec, frequency: Duration | None = None, categories: Iterable[str] = ()) -> Plan:
    """Raise every fault at once. It runs when the spec loads, and again with what only the data can tell."""
    schema = spec.data
    declared = [name for name, entry in schema.inputs.items() if entry.categorical]
    scope = Scope(schema, spec.horizon, spec.gap, frequency or schema.frequency, frozenset([*categories, *declared]))
    scope = replace(scope, hierarchy=tuple(map(tuple, spec.hierarchy)))
    faults = _Faults(spec)
    _check_timing(spec, scope.frequency, faults)
    faults.raise_any()

    models = spec.models or {DEFAULT_MODEL: MODELS[DEFAULT_MODEL].model_validate({"formula": spec.formula})}
    plan = Plan(scope, dict(models), {}, {})
    for name, model in models.items():
        faults.catch(("models", name) if spec.models else (), partial(_add_model, plan, name, model))
    faults.raise_any()
    for i, layer in enumerate(spec.stack):
        is_last = i == len(spec.stack) - 1
        faults.catch(("stack", i), partial(_add_last_layer if is_last else _add_layer, plan, layer))
        faults.raise_any()
    if spec.hierarchy and not spec.stack:
        _add_layer(plan, Reconcile(of=[plan.final]))
    if spec.quantiles and spec.calibrate and not any(isinstance(layer, Conformal) for layer in spec.stack):
        _add_layer(plan, Conformal(of=[plan.final]))
    return plan


def make_job(spec: Spec, plan: Plan, grid: Grid, device: str = "cpu") -> Job:
    return Job(plan.scope, grid, spec.every, spec.at_clock, tuple(spec.quantiles), device)


def _add_model(plan: Plan, name: str, model: Model) -> None:
    if name == BASELINE:
        raise SettingError("every backtest adds a benchmark of this name. Choose another.")
    model.variables(plan.scope)
    plan.outlines[name] = Outline(name, model.groups(plan.scope), model.part_names(plan.scope))


def _add_layer(plan: Plan, layer: Layer) -> None:
    before = list(plan.outlines)
    numbered = (layer.kind if n == 1 else f"{layer.kind}_{n}" for n in range(1, len(before) + 2))
    name = layer.name or next(name for name in numbered if name not in before)
    if name in (*before, BASELINE):
        raise SettingError(f"the name '{name}' is taken. Choose another.", "name")
    if not layer.of and not layer.mixes and not plan.stages and len(before) > 1:
        raise SettingError(f"{layer.kind} could read any of the models. Say which: of: {before[0]}.")
    reads = layer.of or (before if layer.mixes else before[-1:])
    for read in reads:
        if read not in before:
            raise SettingError(f"no model or earlier layer is named '{read}'. {did_you_mean(read, before)}", "of")
    if len(reads) > len(set(reads)) or (len(reads) > 1 and not layer.mixes):
        raise SettingError(f"{layer.kind} reads {'each entry once' if layer.mixes else 'one entry'}. Name fewer.", "of")
    outlines = [plan.outlines[read] for read in reads]
    layer.variables(plan.scope, outlines)
    plan.stages[name] = Stage(layer, reads)
    plan.outlines[name] = layer.outline(name, plan.scope, outlines)


def _add_last_layer(plan: Plan, layer: Layer) -> None:
    """In a hierarchy, the stack must end in `reconcile`, or in a `conformal` that reads it."""
    _add_layer(plan, layer)
    if not plan.scope.hierarchy or isinstance(layer, Reconcile):
        return
    name, (read, *_) = plan.final, plan.stages[plan.final].reads
    if not isinstance(layer, Conformal):
        _add_layer(plan, Reconcile())
    elif not any(isinstance(stage.layer, Reconcile) for stage in plan.stages.values()):
        del plan.stages[name], plan.outlines[name]
        _add_layer(plan, Reconcile(of=[read]))
        _add_layer(plan, layer.model_copy(update={"of": None}))
    elif not any(isinstance(stage.layer, Reconcile) for stage in plan.feeding([name]).stages.values()):
        raise SettingError(f"the forecast would not add up, as '{read}' is not reconciled. Read reconcile.", "of")


def _check_timing(spec: Spec, frequency: Duration | None, faults: "_Faults") -> None:
    def check(span: Duration, limit: float) -> None:
        try:
            steps = span.in_steps(frequency) if frequency else span.count
        except ValueError as error:
            raise SettingError(str(error)) from None
        if steps > limit:
            raise SettingError(f"{span} is more than {limit:,} steps. Shorten it.")

    spans = {("horizon",): spec.horizon, ("every",): spec.every, ("warmup",): spec.warmup}
    for path, span in (spans | {("backtest", key): getattr(spec.backtest, key) for key in ("stride", "refit")}).items():
        if span:
            faults.catch(path, partial(check, span, MAX_HORIZON if path == ("horizon",) else MAX_SPAN))
    if spec.at and frequency and not 0 < frequency.microseconds < DAY:
        faults.add(("at",), SettingError(f"data that comes every {frequency} has no time of day. Remove it."))


class _Faults:
    def __init__(self, spec: Spec) -> None:
        self.document = spec.document
        self.messages: list[str] = []
        self.leaks = False

    def catch(self, path: KeyPath, check: Callable[[], None]) -> None:
        try:
            check()
        except FormulaError as error:
            self.leaks |= error.leaks
            self.messages.append(f"{self.document.place((*path, *error.path))}: {error}")
        except SettingError as error:
            self.add(path, error)

    def add(self, path: KeyPath, error: SettingError) -> None:
        fault, _, fix = str(error).partition(". ")
        self.messages.append(self.document.message((*path, *error.path), fault, fix))

    def raise_any(self) -> None:
        if self.messages:
            raise (LeakageError if self.leaks else SpecError)("\n\n".join(self.messages))
