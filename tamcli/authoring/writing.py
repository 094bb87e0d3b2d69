"""A spec as YAML that people like to read: short values on one line, formulas folded, and comments."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from textwrap import wrap
from typing import Any

import yaml

from tamcli.errors import UsageError
from tamcli.runtime.files import write_files
from tamcli.settings import KeyPath
from tamcli.spec.load import load_spec
from tamcli.spec.spec import Spec

WIDTH = 110
_NEVER_INLINE = {("schema",), ("schema", "inputs"), ("models",), ("stack",), ("backtest",), ("backtest", "gates")}


@dataclass(frozen=True)
class Draft:
    values: dict[str, Any]
    comments: dict[KeyPath, str] = field(default_factory=dict)
    """Each goes above the key at its path; the empty path is the top of the file."""
    original: str = ""
    """The same values as the user wrote them, to be kept as they are."""

    @property
    def spec(self) -> Spec:
        return load_spec(self.values)

    @property
    def text(self) -> str:
        return self.original or "\n".join([*self._comment((), ""), *self._block(self.values, (), "")]) + "\n"

    def save(self, path: str | PathLike[str]) -> None:
        write_files({Path(path): lambda draft: draft.write_text(self.text, "utf-8")})

    def _block(self, value: Mapping[str, Any] | list[Any], path: KeyPath, indent: str) -> Iterator[str]:
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from self._comment((*path, key), indent)
            head = f"{indent}- " if isinstance(key, int) else f"{indent}{inline(key)}: "
            fits = len(head + inline(item)) <= WIDTH and not (item and (*path, key) in _NEVER_INLINE)
            if fits or not isinstance(item, Mapping | list | str):
                yield head + inline(item)
            elif isinstance(item, str):
                yield from _folded(head, item, indent + "  ")
            else:
                first, *rest = self._block(item, (*path, key), indent + "  ")
                yield from [head + first.lstrip()] if isinstance(key, int) else [head.rstrip(), first]
                yield from rest

    def _comment(self, path: KeyPath, indent: str) -> Iterator[str]:
        for line in self.comments.get(path, "").splitlines():
            shown = "".join(letter if letter.isprintable() else "?" for letter in line)
            yield from wrap(
                shown, WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ", break_on_hyphens=False
            )


def refuse_existing(path: Path | None, force: bool) -> None:
    if path and path.exists() and not force:
        raise UsageError(f"{path} exists. Choose another name, or replace it with --force.")


def inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{inline(key)}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    is_word = re.fullmatch(r"[^\W\d][\w./-]*|\d+[a-df-z]+|\d{4}-\d\d-\d\d", value)
    if is_word and value.lower() not in ("true", "false", "null", "yes", "no", "on", "off"):
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=10**9).strip()


def _folded(head: str, text: str, indent: str) -> Iterator[str]:
    if not text.isprintable() or text != text.strip():
        yield head + inline(text)
        return
    yield head + ">-"
    line, *pieces = re.split(r"(?<=\S) (?=[+|] )", text)
    for piece in pieces:
        if len(f"{indent}{line} {piece}") > WIDTH or piece.startswith("|"):
            yield indent + line
            line = piece
        else:
            line += f" {piece}"
    yield indent + line
