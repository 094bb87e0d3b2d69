"""A YAML file as plain values, with the line of each, so that errors can point into it."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from tamcli.errors import SpecError, UsageError
from tamcli.settings import KeyPath

MAX_BYTES = 256 * 1024
MAX_VALUES = 50_000
"""After aliases are expanded."""
MAX_DEPTH = 20

_CONSTANTS = {"true": True, "false": False, "null": None, "~": None, "": None}


@dataclass(frozen=True)
class Document:
    """Where a spec came from. One given as a dict has neither lines nor values."""

    name: str = "spec"
    lines: list[str] = field(default_factory=list)
    line_of: dict[KeyPath, int] = field(default_factory=dict)
    values: Any = None

    def line(self, path: KeyPath) -> int:
        """The line of the nearest enclosing key that the file has, or 0."""
        return next((self.line_of[path[:n]] for n in range(len(path), 0, -1) if path[:n] in self.line_of), 0)

    def place(self, path: KeyPath) -> str:
        return f"{self.name}:{line}" if (line := self.line(path)) else self.name

    def message(self, path: KeyPath, fault: str, fix: str) -> str:
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
        shown = [f"  {self.lines[line - 1].strip()[:200]}"] if (line := self.line(path)) else []
        return "\n".join([f"{self.place(path)}: {key + ': ' if key else ''}{fault}", *shown, *([fix] if fix else [])])


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the spec {path}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise SpecError(
            f"{path} is over {MAX_BYTES // 1024} KiB, the limit for a spec. Give the spec first, then the data."
        )
    try:
        loader = yaml.BaseLoader(content)
        text = content.decode(loader.encoding or "utf-8", "replace")
        root = loader.get_single_node()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        where = f"{path}:{mark.line + 1}" if mark else path
        shown = f"\n{mark.get_snippet(indent=2)}" if mark and mark.get_snippet() else ""
        fix = "Check the indentation, and quote text that holds ': ' or '#', or that stands inside {...}."
        raise SpecError(f"{where}: not valid YAML: {error.problem}{shown}\n{fix}") from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        raise SpecError(f"{path} is not a YAML spec in UTF-8. Give the spec first, then the data.") from None
    document = Document(str(path), re.split(r"\r\n|[\n\r\x85\u2028\u2029]", text.removeprefix("\ufeff")))
    return replace(document, values=None if root is None else _value(root, (), document))


def _value(node: yaml.Node, path: KeyPath, document: Document) -> Any:
    if len(document.line_of) > MAX_VALUES or len(path) > MAX_DEPTH:
        fault = f"expands to over {MAX_VALUES:,} values or {MAX_DEPTH} levels"
        raise SpecError(document.message(path[:1], fault, "Use fewer aliases, and none inside itself."))
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else plain_value(node.value)
    values: dict[str | int, Any] = {}
    for i, item in enumerate(node.value):
        key, child = (item[0].value, item[1]) if isinstance(node, yaml.MappingNode) else (i, item)
        if not isinstance(key, str | int):
            raise SpecError(document.message(path, "a key must be a name", "Put it in quotes."))
        earlier = document.line_of.get((*path, key))
        document.line_of[(*path, key)] = (child if key == i else item[0]).start_mark.line + 1
        if earlier:
            fix = "Keep one." if str(key).isidentifier() else "Quote a formula that stands inside {...}."
            raise SpecError(document.message((*path, key), f"duplicate key, first on line {earlier}", fix))
        values[key] = _value(child, (*path, key), document)
    return values if isinstance(node, yaml.MappingNode) else list(values.values())


def plain_value(text: str) -> Any:
    """Only what is plainly a number or a constant: NO, 010, 12:30 and dates stay text."""
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,17})", text):
        return int(text)
    if re.fullmatch(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
        return float(text)
    return _CONSTANTS.get(text.lower(), text)
