"""Formula text to a syntax tree. It knows no names: it is parsed, never evaluated.

formula = value "~" value ("+" value)* ("|" value ("," value)*)?
value   = name | name "(" arguments ")" | number | duration | text | "(" value ("," value)* ")"
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from tamcli.data.duration import PATTERN, Duration
from tamcli.errors import SpecError

MAX_LENGTH = 50_000
MAX_DEPTH = 12
MAX_TERMS = 500

_TOKEN = re.compile(
    rf"""(?P<duration>(?={PATTERN}(?![\w.]))[0-9]+[a-z]+)
    |(?P<number>-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!\w))
    |(?P<name>[^\W\d][\w.]*)
    |`(?P<quoted>[^`]+)`
    |(?P<text>'[^']*'|"[^"]*")
    |(?P<mark>[~+|,()=\[\]])
    |(?P<other>\w+|\S)""",
    re.VERBOSE,
)
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Node:
    formula: str
    start: int
    stop: int

    @property
    def text(self) -> str:
        return self.formula[self.start : self.stop]


@dataclass(frozen=True)
class Word(Node):
    name: str


@dataclass(frozen=True)
class Constant(Node):
    value: int | float | str | Duration


@dataclass(frozen=True)
class Several(Node):
    items: tuple[Node, ...]


@dataclass(frozen=True)
class Call(Node):
    function: Word
    positional: tuple[Node, ...]
    keywords: tuple[tuple[Word, Node], ...]

    def keyword(self, name: str) -> Node | None:
        return next((value for word, value in self.keywords if word.name == name), None)


@dataclass(frozen=True)
class Tree:
    target: Node
    terms: tuple[Node, ...]
    groups: tuple[Node, ...]


class FormulaError(SpecError):
    """A fault at one place in a formula, shown underlined."""

    path: tuple[str, ...] = ("formula",)
    """The key that holds the formula."""

    def __init__(self, node: Node, fault: str, fix: str = "", leaks: bool = False) -> None:
        begin = max(0, node.start - 50) if node.stop > 76 else 0
        before = ("... " if begin else "") + node.formula[begin : node.start]
        after = node.formula[node.stop :]
        line = re.sub(r"\s", " ", before + node.text[:200] + (after[:24] + " ..." if len(after) > 28 else after))
        underline = " " * len(before) + "^" * max(1, len(node.text[:200]))
        super().__init__(f"{fault}\n  {line}\n  {underline}\n{fix}".rstrip())
        self.leaks = leaks


@lru_cache(maxsize=256)
@lru_cache
def parse_formula(text: str) -> Tree:
    parser = _Parser(text)
    target = parser.value()
    parser.expect("~", "Write target ~ effect + effect.")
    terms = parser.separated(parser.value, "+")
    groups = parser.separated(parser.value, ",") if parser.take("|") else ()
    parser.expect(
        "", "Join effects with +, and write an interaction as te(a, b). Put an odd column name in `backticks`."
    )
    if len(terms) > MAX_TERMS:
        raise FormulaError(terms[MAX_TERMS], f"a formula has at most {MAX_TERMS} terms", "Remove some.")
    return Tree(target, terms, groups)


@lru_cache
def parse_value(text: str) -> Node:
    parser = _Parser(text)
    value = parser.value()
    parser.expect("", "Write one variable. Put an odd column name in `backticks`.")
    return value


def quoted(name: str) -> str:
    """A column's name as a formula must spell it."""
    return name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise FormulaError(Node(text, 0, 1), f"a formula has at most {MAX_LENGTH:,} characters", "Shorten it.")
        self.text = text
        self.tokens = list(_TOKEN.finditer(text))
        self.next = 0
        self.depth = 0

    def here(self) -> Node:
        span = self.tokens[self.next].span() if self.next < len(self.tokens) else (len(self.text), len(self.text))
        return Node(self.text, *span)

    def take(self, mark: str) -> bool:
        found = self.here().text == mark
        self.next += found
        return found

    def expect(self, mark: str, fix: str) -> None:
        if not self.take(mark):
            raise self.unexpected(f"'{mark}'" if mark else "the end", fix)

    def unexpected(self, wanted: str, fix: str) -> FormulaError:
        node = self.here()
        return FormulaError(
            node, f"expected {wanted}, but found " + (f"'{node.text}'" if node.text else "the end"), fix
        )

    def separated(self, item: Callable[[], _Item], mark: str) -> tuple[_Item, ...]:
        items = [item()]
        while self.take(mark):
            items.append(item())
        return tuple(items)

    def value(self) -> Node:
        node = self.here()
        place = (self.text, node.start, node.stop)
        kind = self.tokens[self.next].lastgroup if node.text else None
        if node.text in ("(", "["):
            items, stop = self.bracketed(self.value)
            return Several(self.text, node.start, stop, items)
        if kind in (None, "mark", "other"):
            raise self.unexpected("a name or a value", "Put an odd column name in `backticks`.")
        self.next += 1
        if kind == "duration":
            return Constant(*place, Duration.parse(node.text))
        if kind == "number":
            return Constant(*place, int(node.text) if re.fullmatch(r"-?\d{1,15}", node.text) else float(node.text))
        if kind == "text":
            return Constant(*place, node.text[1:-1])
        word = Word(*place, node.text.strip("`"))
        return self.call(word) if kind == "name" and self.here().text == "(" else word

    def call(self, function: Word) -> Call:
        arguments, stop = self.bracketed(self.argument)
        keywords: dict[str, tuple[Word, Node]] = {}
        for name, value in arguments:
            if name is None and keywords:
                raise FormulaError(value, "a positional argument follows a named one", "Move it forward, or name it.")
            if name and name.name in keywords:
                raise FormulaError(name, f"'{name.name}' is given twice", "Remove one.")
            if name:
                keywords[name.name] = (name, value)
        positional = tuple(value for name, value in arguments if name is None)
        return Call(self.text, function.start, stop, function, positional, tuple(keywords.values()))

    def argument(self) -> tuple[Word | None, Node]:
        first = self.value()
        return (first, self.value()) if isinstance(first, Word) and self.take("=") else (None, first)

    def bracketed(self, item: Callable[[], _Item]) -> tuple[tuple[_Item, ...], int]:
        opening = self.here()
        closing = ")" if opening.text == "(" else "]"
        self.next += 1
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise FormulaError(opening, f"brackets nest at most {MAX_DEPTH} deep", "Simplify the formula.")
        items = () if self.here().text == closing else self.separated(item, ",")
        stop = self.here().stop
        self.expect(closing, "Separate arguments with commas, and close every bracket.")
        self.depth -= 1
        return items, stop
