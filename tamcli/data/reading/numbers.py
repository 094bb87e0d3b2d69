"""Numbers as people write them: 1,234.5 or 1.234,5 or (12) or 12 €."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

import polars as pl

MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", ".", "..", "...", "…", ":", "?", "#n/a", "<na>", "\\n", "missing", "n.a.", "n.d."}
    | {"n/a", "n/d", "n/e", "na", "nan", "nd", "no data", "none", "not available", "null"}
)
"""What stands for no value among numbers, in lower case."""

_GROUPED = r"[1-9]\d{{0,2}}(?:{0}\d{{2,3}})*{0}\d{{3}}"
_NUMBER = r"(?i)^[-+]?(?:(?:(?:\d+|{grouped})(?:{mark}\d*)?|{mark}\d+)(?:e[-+]?\d+)?|inf|infinity)$"
_NOT_THOUSANDS = r"\d\.\d{0,2}$|\.\d{4}|\d{4}\.|^[-+]?0?\.\d|\d[eE]"
_SYMBOL = r"[\p{Sc}%]"


@dataclass(frozen=True)
class Reading:
    """A column's numbers under one decimal mark. `wrong` marks cells that are neither numbers nor missing."""

    values: pl.Series
    wrong: pl.Series


def readings(text: pl.Series, decimal: str | None) -> dict[str, Reading]:
    """The best reading for each decimal mark that the column allows: two, when nothing in it tells them apart."""
    if decimal != "," and (plain := _plain(text)) is not None:
        if not decimal and plain.values.dtype.is_integer():
            return {".": plain, ",": plain}
        if decimal or any(cells.str.contains(_NOT_THOUSANDS).any() for cells in (text.head(1000), text)):
            return {".": plain}
        return {".": plain, ",": Reading(_cast(text.str.replace(".", "", literal=True)), plain.wrong)}
    cells = _tidied(text)
    found = {mark: _read(cells, mark) for mark in decimal or ".,"}
    fewest = min(reading.wrong.sum() for reading in found.values())
    return {mark: reading for mark, reading in found.items() if reading.wrong.sum() == fewest}


def settle(text: pl.Series, found: Mapping[str, Reading], proven: Set[str], point_is_usual: bool) -> Reading | None:
    """The one reading, given the marks that the table's other columns proved; None if there are still two."""
    first, *others = found.values()
    if not others or others[0] is first or first.wrong.any() or first.values.equals(others[0].values):
        return first
    if point_is_usual and not text.str.contains(",", literal=True).any():
        return None if "," in proven else found["."]
    return found[next(iter(proven))] if len(proven) == 1 else None


def is_words(text: pl.Series) -> bool:
    """Whether most of a spread of cells are words, which spares a text column any parsing."""
    sample = text.gather_every(len(text) // 1000 + 1).drop_nulls()
    words = ~sample.str.contains(r"^[^\p{L}]*\d") & ~is_missing(sample)
    return bool(words.sum() * 10 > len(sample) * 9)


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def _plain(text: pl.Series) -> Reading | None:
    """The fast way, for a column that a program wrote."""
    values = _cast(text)
    if values.null_count() > text.null_count():
        rest = text.filter(values.is_null())
        if not (is_missing(rest.head(100)).all() and is_missing(rest).all()):
            return None
    return Reading(values, pl.repeat(False, len(text), eager=True))


def _cast(text: pl.Series) -> pl.Series:
    """Whole numbers stay whole, since a float cannot hold every one."""
    if not text.head(100).str.contains(".", literal=True).any():
        whole = text.cast(pl.Int64, strict=False)
        if whole.count() and not text.filter(whole.is_null()).cast(pl.Float64, strict=False).is_not_nan().any():
            return whole
    values = text.cast(pl.Float64, strict=False)
    return values.fill_nan(None) if values.is_nan().any() else values


def _tidied(text: pl.Series) -> pl.Series:
    """Cells with a plain leading sign, no unit symbol, and null for missing."""
    cells = text.str.strip_chars().set(is_missing(text), None)
    if not cells.str.contains(r"[^0-9.,+-]|-$").any():
        return cells
    # A symbol goes only if every cell has the same one: dollars among euros, or 12% among 0.12, are mistakes.
    numbers = cells.filter(cells.str.contains(r"\d"))
    if numbers.str.extract(f"({_SYMBOL})").n_unique() == 1:
        cells = cells.str.replace(rf"\s*{_SYMBOL}\s*", "")
    cells = cells.str.replace_all("[−–]", "-").str.replace_all(r"[\s'’]", " ")
    return cells.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")


def _read(cells: pl.Series, mark: str) -> Reading:
    other = "," if mark == "." else "."
    pattern = _NUMBER.format(grouped=_GROUPED.format(f"[{other} ]"), mark=f"[{mark}]")
    digits = cells.str.replace_many([other, " ", mark], ["", "", "."])
    values = _cast(digits.set(~cells.str.contains(pattern).fill_null(False), None))
    return Reading(values, values.is_null() & cells.is_not_null())
