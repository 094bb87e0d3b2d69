"""What a formula may name, and the leakage rule: from syntax to variables."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tamcli.data.duration import Duration
from tamcli.data.schema import Schema
from tamcli.errors import did_you_mean
from tamcli.formula.calendar import FIELDS, Calendar
from tamcli.formula.history import Lag, Last, Seasonal, Window
from tamcli.formula.parser import Call, Constant, FormulaError, Node, Word, parse_value, quoted
from tamcli.formula.transforms import TRANSFORMS
from tamcli.formula.variables import Current, Given, Source, Static, Step, Transformed, Variable

MAX_SPAN = 10_000_000
"""The most steps that a lag or a window may span."""

PARAMETERS: dict[str, dict[str, int | None]] = {
    "lag": {"n": None},
    "last": {"n": 1},
    "mean": {"n": None},
    "min": {"n": None},
    "max": {"n": None},
    "ewm": {"halflife": None},
    "seasonal": {"period": None, "n": 1},
}
"""Each history function's parameters after the column, with their defaults."""


@dataclass(frozen=True)
class Scope:
    schema: Schema
    horizon: Duration
    gap: int
    frequency: Duration | None
    """None until the data is read, unless the spec gives it; checks that need it wait until then."""
    categories: frozenset[str]
    """The inputs known so far to be categorical."""
    past: frozenset[str] = frozenset()
    """More columns, known like the target, that the caller adds to the Panel."""
    given: Callable[[Node], str | None] = lambda node: None
    """The key in `Rows.given` that a piece of syntax stands for, if any."""
    hierarchy: tuple[tuple[str, ...], ...] = ()

    @property
    def target(self) -> Source:
        return Source(self.schema.target_name)

    def parse(self, text: str) -> Variable:
        return self.variable(parse_value(text))

    def is_category(self, variable: Variable) -> bool:
        return variable.column in self.categories

    def variable(self, node: Node) -> Variable:
        if key := self.given(node):
            return Given(key)
        if isinstance(node, Word):
            return self._named(node)
        if not isinstance(node, Call):
            raise FormulaError(
                node, f"{node.text} is not a variable", "Name a column; quote an odd name in `backticks`."
            )
        function = node.function.name
        if function in TRANSFORMS:
            return Transformed(function, self.number(self._only_argument(node)))
        if function not in PARAMETERS:
            fix = did_you_mean(function, [*PARAMETERS, *TRANSFORMS])
            raise FormulaError(node.function, f"there is no function '{function}'", fix)
        return self._history(node)

    def number(self, node: Node) -> Variable:
        variable = self.variable(node)
        if self.is_category(variable):
            raise FormulaError(node, f"{variable} is a category, not a number", f"Use c({variable}).")
        return variable

    def discrete(self, node: Node) -> Variable:
        variable = self.variable(node)
        if not variable.is_discrete:
            fix = "Use a column or a calendar variable here, and s() for a number."
            raise FormulaError(node, f"{variable} has no fixed set of values", fix)
        return variable

    def source(self, node: Node) -> Source:
        """A column that varies in time, perhaps transformed."""
        if isinstance(node, Call) and node.function.name in TRANSFORMS:
            inner = self.source(self._only_argument(node))
            if inner.name in self.categories:
                raise FormulaError(node, f"{inner} is a category, not a number", "Remove the transform.")
            return replace(inner, transforms=(*inner.transforms, node.function.name))
        if not isinstance(node, Word):
            raise FormulaError(node, f"{node.text} is not a column", "History is read from the target or an input.")
        if node.name == self.schema.target_name or node.name in self.past:
            return Source(node.name)
        entry = self.schema.inputs.get(node.name)
        if entry is None or entry.kind == "static":
            raise FormulaError(node, f"{self._named(node)} has no history to read", "Use it as it is.")
        return Source(node.name, entry.kind == "known-future", entry.delay, entry.issued)

    def span(self, node: Node) -> Duration:
        try:
            span = Duration.parse(node.value if isinstance(node, Constant) else node.text)
            steps = span.in_steps(self.frequency) if self.frequency else span.count
        except ValueError as error:
            fault, _, fix = str(error).partition(". ")
            raise FormulaError(node, fault, fix, leaks=node.text.startswith("-")) from None
        if steps > MAX_SPAN:
            raise FormulaError(node, f"{span} is more than {MAX_SPAN:,} steps", "Shorten it.")
        return span

    def _named(self, node: Word) -> Variable:
        name, schema = node.name, self.schema
        entry = schema.inputs.get(name)
        if entry and entry.kind == "static":
            return Static(name)
        if entry and entry.kind == "known-future":
            return Current(self.source(node))
        if entry or name == schema.target_name or name in self.past:
            raise self._leak(node, self.source(node))
        if name == "step":
            return Step()
        if name not in FIELDS:
            near = did_you_mean(name, [*schema.inputs, schema.target_name, *self.past, *FIELDS, "step"])
            fix = f"{near} A column must be declared under schema.inputs, which says when it is known."
            raise FormulaError(node, f"'{name}' is not a declared input", fix)
        if name == "holiday" and not schema.holidays:
            raise FormulaError(node, "holiday needs a country", "Set schema.holidays, such as FR or US-CA.")
        if name != "trend" and self.frequency and not self.frequency.unit:
            raise FormulaError(node, f"integer times have no {name}", "Use trend, seasonal() or a declared input.")
        return Calendar(name)

    def _history(self, call: Call) -> Variable:
        function = call.function.name
        parameters = PARAMETERS[function]
        usage = f"Write {function}(x, {', '.join(parameters)})."
        if not 1 <= len(call.positional) <= 1 + len(parameters):
            raise FormulaError(call, f"{function} has the wrong number of arguments", usage)
        given = dict(zip(parameters, call.positional[1:], strict=False))
        for word, value in call.keywords:
            if word.name not in parameters or word.name in given:
                raise FormulaError(word, f"{function} cannot take '{word.name}' here", usage)
            given[word.name] = value
        if lacking := [name for name, default in parameters.items() if default is None and name not in given]:
            raise FormulaError(call, f"{function} needs '{lacking[0]}'", usage)
        column = call.positional[0]
        if isinstance(column, Word) and (entry := self.schema.inputs.get(column.name)) and entry.kind == "static":
            return Static(column.name)
        source = self.source(column)
        spans = [self.span(given[name]) if name in given else Duration(1) for name in parameters]
        if function in ("last", "seasonal") and spans[-1].unit:
            raise FormulaError(
                given["n"], f"n counts values here, so it cannot be {spans[-1]}", "Write a whole number."
            )
        if function == "lag":
            if not source.ahead and self._too_short(spans[0], source):
                raise self._leak(call, source)
            return Lag(source, spans[0])
        if function == "last":
            return Last(source, spans[0].count)
        variable = (
            Seasonal(source, spans[0], spans[1].count) if function == "seasonal" else Window(source, function, spans[0])
        )
        if source.name in self.categories and variable.column is None:
            raise FormulaError(call, f"{source} is a category, so it has no {function}", f"Use last({source}).")
        return variable

    def _too_short(self, lag: Duration, source: Source) -> bool:
        slack = self.gap + source.delay
        if self.frequency:
            lag_steps, horizon = lag.in_steps(self.frequency), self.horizon.in_steps(self.frequency)
            return round(lag_steps) < round(horizon) + slack
        if not lag.unit:
            return lag.count < (1 if self.horizon.unit else self.horizon.count) + slack
        return bool(self.horizon.unit) and lag.microseconds < self.horizon.microseconds + bool(slack)

    def _leak(self, node: Node, source: Source) -> FormulaError:
        slack = self.gap + source.delay
        safe = self.horizon
        if not safe.unit or (slack and self.frequency):
            safe = Duration(round(safe.in_steps(self.frequency or safe)) + slack)
        lag = f"lag({source}, {safe}) or " if not (safe.unit and slack) else ""
        ahead = f"{self.horizon}{'' if self.horizon.unit else ' steps'} ahead" + (
            f" after a gap of {self.gap}" if self.gap else ""
        )
        late = f", which comes {source.delay} steps late," if source.delay else ""
        known = f"is known only up to lag {safe}" if lag else "is not yet known"
        fix = f"{ahead}, {quoted(source.name)}{late} {known}. Use {lag}last({source})."
        return FormulaError(node, f"{node.text} would leak the future", fix, leaks=True)

    @staticmethod
    def _only_argument(call: Call) -> Node:
        if len(call.positional) != 1 or call.keywords:
            raise FormulaError(call, f"{call.function.name} takes one argument", f"Write {call.function.name}(x).")
        return call.positional[0]
