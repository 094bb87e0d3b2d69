"""From a formula's text to its effects and groups."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from tamcli.effects.base import Effect
from tamcli.effects.categorical import Categorical
from tamcli.effects.linear import Linear
from tamcli.effects.registry import EFFECTS
from tamcli.errors import did_you_mean
from tamcli.formula.calendar import Calendar
from tamcli.formula.parser import Call, Constant, FormulaError, Node, Several, Word, parse_formula, quoted
from tamcli.formula.scope import PARAMETERS, Scope
from tamcli.formula.transforms import TRANSFORMS
from tamcli.formula.variables import Source, Variable
from tamcli.settings import explain_error

AUTO = ("auto", "AutoPipe")
_LITERALS = {"true": True, "false": False, "none": None}
_CALENDAR_CATEGORIES = [Calendar(name) for name in ("time_of_day", "day_of_week", "day_of_month", "month")]


@dataclass(frozen=True)
class Formula:
    target: Source
    effects: tuple[Effect, ...]
    groups: tuple[Variable, ...]

    @property
    def inputs(self) -> list[Variable]:
        """What the effects read, each once."""
        return list(dict.fromkeys(variable for effect in self.effects for variable in effect.inputs))

    @property
    def variables(self) -> list[Variable]:
        return [*self.inputs, *self.groups]

    @property
    def names(self) -> list[str]:
        """A distinct name for each effect."""
        seen: Counter[str] = Counter()
        names = []
        for name in map(str, self.effects):
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
        return names


def compile_formula(text: str, scope: Scope) -> Formula:
    tree = parse_formula(text)
    # The intercept is always there, so `y ~ 1` is a formula without effects.
    terms = [term for term in tree.terms if not (isinstance(term, Constant) and term.value == 1)]
    groups = dict.fromkeys(scope.discrete(group) for group in tree.groups)
    return Formula(_target(tree.target, scope), tuple(_effect(term, scope) for term in terms), tuple(groups))


def _target(node: Node, scope: Scope) -> Source:
    transformed = isinstance(node, Call) and node.function.name in TRANSFORMS and len(node.positional) == 1
    column = node.positional[0] if isinstance(node, Call) and transformed else node
    if not isinstance(column, Word) or column.name not in (scope.schema.target_name, *scope.past):
        target = quoted(scope.schema.target_name)
        fix = f"Write {target}, or one of {', '.join(f'{name}({target})' for name in TRANSFORMS)}."
        raise FormulaError(node, f"the left side must be the schema's target, not {node.text}", fix)
    return scope.source(node)


def _effect(node: Node, scope: Scope) -> Effect:
    if isinstance(node, Call) and node.function.name in EFFECTS:
        return _called(EFFECTS[node.function.name], node, scope)
    if isinstance(node, Call) and node.function.name not in (*PARAMETERS, *TRANSFORMS) and not scope.given(node):
        name = node.function.name
        if name in AUTO:
            raise FormulaError(node, f"only tam search accepts {name}()", "Run it, and use the spec that it writes.")
        raise FormulaError(
            node.function, f"there is no effect '{name}'", did_you_mean(name, [*EFFECTS, *PARAMETERS, *TRANSFORMS])
        )
    variable = scope.variable(node)
    is_category = scope.is_category(variable) or variable in _CALENDAR_CATEGORIES
    return Categorical(inputs=(variable,)) if is_category else Linear(inputs=(variable,))


def _called(kind: type[Effect], call: Call, scope: Scope) -> Effect:
    fields, taken = kind.operands(call, scope, lambda node: _effect(node, scope))
    names = kind.arguments()
    bare = f"Write {kind.symbol}(x)."
    extra = call.positional[taken:]
    for i, node in enumerate(extra):
        if i >= len(names) or (isinstance(node, Word | Call) and node.text.lower() not in _LITERALS):
            fix = f"Name the other arguments ({', '.join(names)}). For an interaction, write te(a, b)."
            raise FormulaError(node, f"{kind.symbol} cannot take {node.text} here", fix if names else bare)
    given = dict(zip(names, extra, strict=False))
    for word, value in call.keywords:
        if word.name not in names:
            fix = did_you_mean(word.name, names) or bare
            raise FormulaError(word, f"{kind.symbol} has no argument '{word.name}'", fix)
        if word.name in given:
            raise FormulaError(word, f"'{word.name}' is given twice", "Remove one.")
        given[word.name] = value
    try:
        return kind.model_validate({name: _literal(value) for name, value in given.items()} | fields)
    except ValidationError as error:
        path, fault, fix = explain_error(error.errors()[0], names)
        name = str(path[0]) if path else kind.symbol
        raise FormulaError(given.get(name, call), f"{name}: {fault}", fix) from None


def _literal(node: Node) -> Any:
    if isinstance(node, Several):
        return tuple(map(_literal, node.items))
    if isinstance(node, Word):
        return _LITERALS.get(node.name.lower(), node.name)
    if not isinstance(node, Constant):
        return node.text
    # 1e3 is as good a count as 1000.
    return int(node.value) if isinstance(node.value, float) and node.value.is_integer() else node.value
