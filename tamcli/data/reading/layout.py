"""Where the table lies among a file's titles, units, comments and footers."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile

import polars as pl

from tamcli.data.reading.dates import DATE_WORDS
from tamcli.data.reading.names import every_column, fold, locate
from tamcli.data.reading.numbers import MISSING
from tamcli.data.reading.table import Request, quoted
from tamcli.errors import DataError, Problem

HEAD_ROWS = 200
UNIT_ROWS = 5
FOOTER_ROWS = 100
_JUDGED_COLUMNS = 100

_DATE_WORD = re.compile(DATE_WORDS)
_DATE = re.compile(r"\d[-/.]\d+[-/.]\d|\d{4}[-/]\d")
_TIME_NAME = re.compile(r"dat[aeu]|time|day|week|month|year|period|zeit|fecha|^ds$")
_SUMMARY = re.compile(r"((grand |sub)?totals?|totale|totaal|sum|summe|gesamt|average|mean|count|rows)\b")

Row = Sequence[str]


def header_row(head: Sequence[Row], names: Collection[str]) -> int:
    """The row with most of the names asked for; then the fullest and wordiest one above the figures."""
    wanted = set(map(fold, names))
    if wanted and wanted <= set(map(fold, head[0])):
        return 0
    hits = [len(wanted.intersection(map(fold, row))) if wanted else 0 for row in head]
    rows = [_filled(row[:_JUDGED_COLUMNS]) for row in head]
    values = [sum(map(_is_value, cells)) for cells in rows]
    figures = [index for index, count in enumerate(values) if count > 1] or [len(head)]
    width = max((len(row) for row in head[figures[0] : figures[-1] + 1]), default=_JUDGED_COLUMNS)

    def rank(index: int) -> tuple[int, ...]:
        cells = rows[index]
        words = {fold(cell) for cell in cells if not _is_value(cell) and cell[0] not in "([" and cell[-1] != ":"}
        words -= MISSING
        return (
            hits[index],
            bool(cells) and index <= figures[-1],
            not any(map(_is_date, cells)),
            # Prose with commas in it may split into more cells than the table has.
            len(cells) <= width,
            len(cells) + len(words),
            any(map(_TIME_NAME.search, words)),
            any(values[index + 1 : index + 2]),
        )

    return max(range(len(head)), key=rank)


def promise(head: Sequence[Row], names: Collection[str]) -> int:
    """How likely a sheet is to be the one meant: the names that it has or, with none asked, whether it has data."""
    if names:
        return max((len(set(map(fold, names)).intersection(map(fold, row))) for row in head), default=0)
    return sum(sum(map(_is_value, row[:_JUDGED_COLUMNS])) > 1 for row in head) > 1


def named(header: Row) -> list[str]:
    """The header, with its blanks called column_1, column_2 and so on by position."""
    return [cell or f"column_{position + 1}" for position, cell in enumerate(header)]


def columns(header: Row, file: str, request: Request) -> dict[str, int]:
    """The position of each column to read."""
    found = locate(request.names, named(header)) if request.names else every_column(named(header))
    if not (request.names and found) and any(map(_is_date, header)):
        message = f"{file} has dates where its header should be. Give it a row of column names, and a row to each time."
        raise DataError(Problem("no-header", message, samples=(quoted(", ".join(header)),)))
    return found


def note_titles(rows: Sequence[Row], file: str, request: Request) -> None:
    if titles := [(number, row) for number, row in enumerate(rows, 1) if _filled(row)]:
        _note("above the header", len(titles), *titles[0], file, request)


def records(
    cells: pl.DataFrame, header: Row, first_line: int, file: str, request: Request
) -> tuple[pl.DataFrame, pl.Series]:
    """The rows that hold data, and their line numbers. The columns of `cells` are named by position."""
    positions = [position for position in cells.columns if int(position) < len(header)]
    rows = cells.with_row_index("line", first_line)
    first = pl.col("0")
    # Few rows pass this cheap test, so the full ones cost a clean file nothing.
    suspects = rows.filter(first.is_null() | (first == header[0]) | (first < "$"))
    stripped = pl.col(positions).str.strip_chars().fill_null("")
    is_blank = pl.all_horizontal(stripped == "")
    is_header = pl.concat_list(stripped) == [header[int(position)] for position in positions]
    # A key may be #12, so a comment either has no figures beside it or is a dated row that was switched off.
    has_figures = pl.any_horizontal(False, *(pl.col(at).str.contains(r"\d").fill_null(False) for at in positions[1:]))
    is_comment = first.str.starts_with("#") & (~has_figures | first.str.contains(_DATE.pattern))
    if not suspects.is_empty():
        rows = _without(rows, suspects.filter(is_blank), "", file, request)
        rows = _without(rows, suspects.filter(is_header & ~is_blank), "that repeat the header", file, request)
        rows = _without(rows, suspects.filter(is_comment & ~is_header), "of comments", file, request)
    units = _count(takewhile(_has_no_value, rows.head(UNIT_ROWS).drop("line").iter_rows()))
    if units < min(UNIT_ROWS, rows.height):
        rows = _without(rows, rows.head(units), "of units below the header", file, request)
        typical, last = rows.drop("line").row(0), rows.tail(FOOTER_ROWS).reverse().drop("line")
        footer = _count(takewhile(lambda row: _is_footer(row, typical), last.iter_rows()))
        if footer < min(FOOTER_ROWS, rows.height):
            rows = _without(rows, rows.tail(footer), "below the table", file, request)
    return rows.drop("line"), rows["line"]


def _without(rows: pl.DataFrame, unwanted: pl.DataFrame, kind: str, file: str, request: Request) -> pl.DataFrame:
    if unwanted.is_empty():
        return rows
    if kind:
        _note(kind, unwanted.height, unwanted["line"][0], unwanted.drop("line").row(0), file, request)
    return rows.filter(~rows["line"].is_in(unwanted["line"].implode()))


def _note(kind: str, count: int, line: int, row: Row, file: str, request: Request) -> None:
    request.note(f"{file}: left out {count} line(s) {kind}, from line {line}: {quoted(', '.join(_filled(row)))}.")


def _count(rows: Iterable[Row]) -> int:
    return len(list(rows))


def _filled(row: Iterable[str | None]) -> list[str]:
    return [cell.strip() for cell in row if cell and not cell.isspace()]


def _is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a time, in any spelling."""
    rest = _DATE_WORD.sub("", cell[:100].lower())
    return sum(map(str.isdigit, rest)) > sum(map(str.isalpha, rest)) and not re.search(r"[^\W\d]{5}", rest)


def _is_date(cell: str) -> bool:
    return _is_value(cell) and bool(_DATE.search(cell))


def _has_no_value(row: Row) -> bool:
    return not any(map(_is_value, _filled(row)))


def _is_footer(row: Row, typical: Row) -> bool:
    """Prose, or a labelled figure such as a total. A row with a bad time is neither, and is reported."""
    if _has_no_value(row):
        return True
    label, *rest = _filled(row)
    # A series may be called Total. Its rows have a time, which most often comes before the other figures.
    first_figure = next((cell for cell, usual in zip(row, typical, strict=True) if _is_value(usual or "")), None)
    has_time = _is_value(first_figure or "") or any(map(_is_date, rest))
    return label.endswith(":") or (bool(_SUMMARY.match(label.lower())) and not has_time)
