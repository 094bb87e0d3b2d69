"""Columns as the source holds them, and the way back from a row to its line."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import polars as pl

from tamcli.data.reading.options import FileOptions
from tamcli.errors import Problem

SAMPLES = 5

Note = Callable[[str], None]


@dataclass(frozen=True)
class Request:
    """What to read. No `names` means every column; `note` hears of whatever is left out or assumed."""

    options: FileOptions
    note: Note
    names: Collection[str] = ()


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    """The columns that were asked for and found, under the spelling asked for."""
    header: list[str]
    """Every column of the source."""
    is_text: bool = False
    point_is_usual: bool = True
    """False where a comma is as likely a decimal mark as a point, so that 1.234 may be a thousand."""
    has_one_decimal_mark: bool = True
    """Whether one column's decimal mark says anything of another's."""
    lines: pl.Series | None = None
    parts: list[tuple[str, int]] = field(default_factory=list)
    """The name and row count of each file, when there are several."""
    first_row: int = 1
    """Its first row's number in its file."""

    def place(self, row: int) -> str:
        # A wide table's columns are checked stacked, end to end.
        row %= self.frame.height
        line, file = None if self.lines is None else self.lines[row], ""
        for name, height in self.parts:
            if row < height:
                file = f"{name}, "
                break
            row -= height
        return f"{file}row {row + self.first_row}" if line is None else f"{file}line {line}"

    def problem(self, code: str, message: str, cells: pl.Series, wrong: pl.Series) -> Problem:
        """A problem that counts the `wrong` cells and shows the first few."""
        rows = wrong.arg_true()
        samples = tuple(f"{self.place(row)}: {quoted(cells[row])}" for row in rows.head(SAMPLES))
        return Problem(code, message, len(rows), samples)


def quoted(cell: object) -> str:
    """A cell for a message: short, and with control characters escaped."""
    text = "" if cell is None else str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...") if text else "empty"


def first_line(error: BaseException) -> str:
    """A library's reason, without its advice to programmers."""
    return str(error).strip().partition("\n")[0][:200].rstrip(".")
