"""Excel and OpenDocument sheets, read as text cells so that one stray word cannot blank or retype a column."""

import io
import re
import zipfile
import zlib

import fastexcel
import polars as pl

from tamcli.data.reading import layout
from tamcli.data.reading.names import fold
from tamcli.data.reading.table import Request, Table, first_line
from tamcli.errors import DataError, Problem, did_you_mean

MAX_UNPACKED_BYTES = 2**29
MAX_CELLS = 50_000_000
_LAST_CELL = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_DATE_CELL = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"


def read_workbook(data: bytes, name: str, request: Request) -> Table:
    try:
        _check_size(data, name)
        book = fastexcel.read_excel(data)
        sheet = _sheet(book, name, request)
        texts = _cells(book, sheet, "string")
        # Only cells that hold numbers convert to booleans, while text such as 1.234 would convert to a float.
        numbers, flags = _cells(book, sheet, "float"), _cells(book, sheet, "boolean")
        _note_errors(data, name, request)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        message = (
            f"{name} is not a workbook that can be read: {first_line(error)}. "
            "Save it again as xlsx, with no password; if it is a zip archive, unpack it."
        )
        raise DataError(Problem("unreadable", message)) from None
    if texts.is_empty():
        raise DataError(Problem("no-rows", f"The sheet '{sheet}' of {name} is empty. Set schema.sheet."))
    head = _head(texts)
    start = layout.header_row(head, request.names)
    header = [cell.strip() for cell in head[start]]
    found = layout.columns(header, name, request)
    layout.note_titles(head[:start], name, request)
    decimal = request.options.decimal or "."
    cells = pl.DataFrame(
        {
            str(at): _spelt(texts[:, at], numbers[:, at].set(flags[:, at].is_null(), None), decimal)[start + 1 :]
            for at in sorted({0, *found.values()})
        }
    )
    cells, lines = layout.records(cells, header, start + 2, name, request)
    frame = pl.DataFrame({column: cells[str(position)] for column, position in found.items()})
    return Table(
        frame, layout.named(header), is_text=True, point_is_usual=False, has_one_decimal_mark=False, lines=lines
    )


def _check_size(data: bytes, name: str) -> None:
    """A sheet is unpacked into a full rectangle, so one stray cell in a far corner can take gigabytes."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            message = f"{name} unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB. Save it as CSV or parquet."
            raise DataError(Problem("too-large", message))
        for entry in archive.infolist():
            with archive.open(entry) as stream:
                last = _LAST_CELL.search(stream.read(4096))
            width = sum((letter - 64) * 26**place for place, letter in enumerate(last[1][::-1])) if last else 0
            if last and width * int(last[2]) > MAX_CELLS:
                message = (
                    f"A sheet of {name} reaches cell {(last[1] + last[2]).decode()}, past the limit of "
                    f"{MAX_CELLS:,} cells. Delete the stray cells, or save the table as CSV."
                )
                raise DataError(Problem("too-large", message))


def _sheet(book: fastexcel.ExcelReader, name: str, request: Request) -> str:
    """The sheet that was named, else the one with the columns asked for, else the first with a table."""
    sheets, asked = book.sheet_names, request.options.sheet
    if asked is not None:
        if match := [sheet for sheet in sheets if fold(sheet) == fold(asked)]:
            return match[0]
        raise DataError(Problem("missing-sheet", f"{name} has no sheet '{asked}'. {did_you_mean(asked, sheets)}"))
    if len(sheets) == 1:
        return sheets[0]
    scores = {sheet: layout.promise(_head(_cells(book, sheet, "string")), request.names) for sheet in sheets}
    best = [sheet for sheet in sheets if scores[sheet] == max(scores.values())]
    if len(best) > 1 and request.names and scores[best[0]]:
        listed = ", ".join(f"'{sheet}'" for sheet in best)
        raise DataError(Problem("ambiguous-sheet", f"Several sheets of {name} fit: {listed}. Set schema.sheet."))
    request.note(f"{name}: read the sheet '{best[0]}', of {len(sheets)}. For another, set schema.sheet.")
    return best[0]


def _cells(book: fastexcel.ExcelReader, sheet: str, dtype: fastexcel.DType) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _note_errors(data: bytes, name: str, request: Request) -> None:
    """The library reads an error as an empty cell, and says nothing."""
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            sheets = [entry for entry in archive.namelist() if entry.startswith("xl/worksheets/")]
            if count := sum(archive.read(entry).count(b' t="e"') for entry in sheets):
                request.note(f"{name}: {count} cell(s) hold errors such as #DIV/0!, which count as missing.")


def _head(texts: pl.DataFrame) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in texts.head(layout.HEAD_ROWS).rows()]


def _spelt(texts: pl.Series, numbers: pl.Series, decimal: str) -> pl.Series:
    """Cells as a person would type them: numbers in full, dates without a midnight, times without a day."""
    text, number = pl.col("text"), pl.col("number")
    # The library's own text is rounded to nine decimals. A fourth decimal keeps 1.234 from looking like a thousand.
    is_fraction = text.str.contains(r"^-?[\d.]+$") & (number != number.round())
    fraction = number.cast(pl.String).str.replace(r"\.\d{3}$", "${0}0").str.replace(".", decimal, literal=True)
    # Times filled down a column drift by a few milliseconds.
    has_drifted = text.str.contains(_DATE_CELL) & text.str.contains(r":(59\.9|00\.0)\d*$")
    rounded = text.str.to_datetime("%F %T%.f", strict=False).dt.round("1s").dt.to_string("%F %T")
    cell = pl.when(is_fraction).then(fraction).when(has_drifted).then(rounded).otherwise(text)
    cells = pl.DataFrame({"text": texts, "number": numbers}).select(cell).to_series()
    cells = cells.str.replace(r"^1899-12-3[01] ", "")
    if cells.filter(cells.str.contains(_DATE_CELL)).str.ends_with(" 00:00:00").all():
        return cells.str.strip_suffix(" 00:00:00")
    return cells
