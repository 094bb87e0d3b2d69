"""A layer's formula, which may also name `residual`, `forecast` and `effect(x)` of what the layer reads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tamcli.effects.formula import Formula, compile_formula
from tamcli.errors import SpecError, did_you_mean
from tamcli.formula.parser import Call, FormulaError, Node, Word, parse_formula
from tamcli.formula.scope import PARAMETERS, Scope
from tamcli.formula.variables import Variable
from tamcli.stack.base import Outline
from tamcli.stack.residuals import RESIDUAL

FORECAST = "forecast"


@dataclass(frozen=True)
class LayerFormula:
    """Those three are `Given` variables in the formula; the two dicts say, by name, what to give."""

    formula: Formula
    on_residual: bool
    has_parts: bool
    """Whether the base is a sum of effects."""
    residuals: dict[str, Variable]
    """Variables of the residuals' own Panel."""
    effects: dict[str, list[int]]
    """The base's parts to add up."""


def compile_layer_formula(text: str, scope: Scope, base: Outline) -> LayerFormula:
    """A declared column named `residual` or `forecast` wins over the layer's own."""
    taken = {scope.schema.target_name, *scope.schema.inputs}
    with_past = replace(scope, past=frozenset({RESIDUAL} - taken))
    residuals: dict[str, Variable] = {}
    effects: dict[str, list[int]] = {}

    def given(node: Node) -> str | None:
        if isinstance(node, Word):
            return FORECAST if node.name == FORECAST and FORECAST not in taken else None
        if isinstance(node, Call) and node.function.name == "effect":
            name = f"effect({', '.join(argument.text for argument in node.positional)})"
            effects[name] = _parts_named(node, base)
            return name
        if isinstance(node, Call) and node.function.name in PARAMETERS:
            variable = with_past.variable(node)
            if any(source.name in with_past.past for source in variable.sources):
                residuals[str(variable)] = variable
                return str(variable)
        return None

    left = parse_formula(text).target
    if not isinstance(left, Word) or left.name not in (scope.target.name, *with_past.past):
        fix = f"Write {RESIDUAL} to correct {base.name}, or {scope.target} to replace it."
        raise FormulaError(left, f"the left side of a layer's formula cannot be {left.text}", fix)
    formula = compile_formula(text, replace(with_past, given=given))
    for effect in formula.effects:
        if effect.fixed or effect.has_units:
            fix = "Move it to the model's formula, or use l() or s() here."
            raise SpecError(f"a layer works free of units, so it cannot take {effect}. {fix}")
    return LayerFormula(formula, left.name in with_past.past, bool(base.part_names), residuals, effects)


def _parts_named(call: Call, base: Outline) -> list[int]:
    """effect(s(x)) is that one effect; effect(x) is the sum of the effects of x alone."""
    if len(call.positional) != 1 or call.keywords:
        raise FormulaError(call, "effect takes one argument", "Write effect(x).")
    if not base.part_names:
        raise FormulaError(call, f"{base.name} is not a sum of effects", f"Use {FORECAST}, or read an additive model.")
    asked = call.positional[0].text
    pattern = re.escape("".join(asked.split()))
    names: Sequence[str] = ["".join(name.split()) for name in base.part_names]
    if found := [i for i, name in enumerate(names) if re.fullmatch(rf"{pattern}|\w+\({pattern}\)(#\d+)?", name)]:
        return found
    raise FormulaError(call, f"{base.name} has no effect of {asked}", did_you_mean(asked, base.part_names))
