"""CSV and its kin, read as text cells."""

import csv
import io
from itertools import islice

import chardet
import clevercsv
import polars as pl

from tamcli.data.reading import layout
from tamcli.data.reading.options import FileOptions
from tamcli.data.reading.table import Request, Table, first_line
from tamcli.errors import DataError, Problem

SEPARATORS = [",", ";", "\t", "|"]
# A table has too few words to tell every code page from its neighbours; the others need `encoding`.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251", "cp932"]
_HEAD_CHARACTERS = 2**22
_DIALECT_CHARACTERS = 2**14


def read_delimited(data: bytes, name: str, request: Request) -> Table:
    text = _decoded(data, name, request)
    if not text or text.isspace():
        raise DataError(Problem("no-rows", f"{name} is empty. Check the export that wrote it."))
    lines = text[:_HEAD_CHARACTERS].split("\n", layout.HEAD_ROWS)[: layout.HEAD_ROWS]
    try:
        separator = _separator(lines, request.options)
        # Line by line, so that a stray quote in a title cannot swallow the header.
        head = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
        start = layout.header_row(head, request.names)
        reader = csv.reader((line + "\n" for line in islice(lines, start, None)), delimiter=separator)
        header = [cell.strip().strip('"') for cell in next(reader) or [""]]
        found = layout.columns(header, name, request)
        skipped = start + reader.line_num
        # The first column shows comments and totals; one past the header shows rows that spill over.
        spill = len(header)
        cells = pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            skip_lines=skipped,
            schema={str(position): pl.String for position in range(spill + 1)},
            columns=sorted({0, *found.values(), spill}),
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
    except (csv.Error, clevercsv.Error, pl.exceptions.PolarsError) as error:
        raise DataError(_unreadable(text, name, error)) from None
    layout.note_titles(head[:start], name, request)
    cells, numbers = layout.records(cells, header, skipped + 1, name, request)
    frame = pl.DataFrame({column: cells[str(position)] for column, position in found.items()})
    table = Table(frame, layout.named(header), is_text=True, point_is_usual=separator == ",", lines=numbers)
    if found and (spilt := cells[str(spill)].str.strip_chars() != "").any():
        message = (
            f"{name} has rows with more than the header's {spill} cells. "
            f"Put quotes round any value that holds {separator!r}, or set schema.separator. The extra cells:"
        )
        raise DataError(table.problem("ragged-row", message, cells[str(spill)], spilt))
    return table


def _decoded(data: bytes, name: str, request: Request) -> str:
    encoding = (
        request.options.encoding
        or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS, compat_names=False)["encoding"]
    )
    if encoding is None:
        message = f"{name} is not parquet, a workbook or plain text. If it is text, set schema.encoding, as to utf-8."
        raise DataError(Problem("unreadable", message))
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff")
    except UnicodeError as error:
        message = f"{name} is not {encoding} text ({error}). Set schema.encoding to its encoding, or save it as UTF-8."
        raise DataError(Problem("unreadable", message)) from None
    if not (request.options.encoding or encoding.startswith("utf") or text.isascii()):
        request.note(f"{name}: read as {encoding}. If its accents look wrong, set schema.encoding.")
    return text


def _separator(lines: list[str], options: FileOptions) -> str:
    if options.separator:
        return options.separator
    dialect = clevercsv.Detector().detect("\n".join(lines)[:_DIALECT_CHARACTERS], delimiters=SEPARATORS)
    return str((dialect and dialect.delimiter) or ",")


def _unreadable(text: str, name: str, error: Exception) -> Problem:
    lines = pl.Series([text]).str.split("\n").explode()
    unpaired = lines.str.count_matches('"', literal=True) % 2 == 1
    if unpaired.any():
        message = f'{name} has a quote that is never closed. Put quotes round that value, and write its own as "".'
        return Table(lines.to_frame(), [], lines=pl.int_range(1, len(lines) + 1, eager=True)).problem(
            "unreadable", message, lines, unpaired
        )
    return Problem("unreadable", f"{name} is not a table: {first_line(error)}. Check its quotes and schema.separator.")
