"""From a frame, a file, a folder, a pattern or stdin to one Table."""

import gzip
import io
import sys
import zlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import polars as pl

from tamcli.data.reading.chunks import PARQUET, Chunk, scan
from tamcli.data.reading.names import every_column, locate, missing_column
from tamcli.data.reading.paths import STDIN, expand, partitions
from tamcli.data.reading.table import Request, Table, first_line
from tamcli.errors import DataError, Problem, UsageError

Source = pl.DataFrame | pl.LazyFrame | str | Path | Chunk

MAX_GUNZIPPED_BYTES = 2**30
LIBRARY_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_GZIP, _WORKBOOKS = b"\x1f\x8b", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read(source: Source, request: Request) -> Table:
    table = _table(source, request)
    if patterns := [name for name in table.frame.columns if name.startswith("^") and name.endswith("$")]:
        message = f"A column cannot be called '{patterns[0]}', which polars takes for a pattern. Rename it."
        raise DataError(Problem("bad-column-name", message))
    return table


def _table(source: Source, request: Request) -> Table:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return _typed(source, "The frame", request)
    if isinstance(source, Chunk):
        return _chunk(source, request)
    if not isinstance(source, str | Path):
        kind = f"{type(source).__module__.partition('.')[0]}.{type(source).__name__}"
        raise UsageError(f"The data is a {kind}. Give a path or a polars frame, as from polars.from_pandas().")
    try:
        files, others = expand(source)
        tables = {str(file): _file(file, request) for file in files}
    except OSError as error:
        raise UsageError(f"{error.filename or source} cannot be opened: {error.strerror or error}.") from None
    if others:
        request.note(f"Left out {len(others)} file(s) that are not tables, such as {others[0]}.")
    return tables[str(files[0])] if len(files) == 1 else _stacked(tables)


def _chunk(chunk: Chunk, request: Request) -> Table:
    tables = {
        str(file): _typed(scan(file).slice(chunk.start, chunk.rows), str(file), request, partitions(file))
        for file in chunk.files
    }
    return replace(_stacked(tables), first_row=chunk.start + 1)


def _file(path: Path, request: Request) -> Table:
    """A file's kind comes from its first bytes: exports are often misnamed, and stdin has no name."""
    if path == STDIN:
        if sys.stdin is None or sys.stdin.isatty():
            raise UsageError("The data is -, but nothing is piped in. Pipe a table, or name a file.")
        return _content(_drained(sys.stdin.buffer), "stdin", request)
    with path.open("rb") as stream:
        if path.is_file() and stream.peek(4).startswith(PARQUET):
            return _typed(scan(path), str(path), request, partitions(path))
        return _content(stream.read(), str(path), request)


@lru_cache(maxsize=1)
def _drained(stream: BinaryIO) -> bytes:
    """A pipe gives its bytes once, and a command may need them twice."""
    return stream.read()


def _content(data: bytes, name: str, request: Request) -> Table:
    if data.startswith(_GZIP):
        data = _gunzipped(data, name)
    if data.startswith(PARQUET):
        return _typed(pl.scan_parquet(io.BytesIO(data)), name, request)
    # Imported here, so that parquet pays for neither.
    if data.startswith(_WORKBOOKS):
        from tamcli.data.reading.workbook import read_workbook

        return read_workbook(data, name, request)
    from tamcli.data.reading.delimited import read_delimited

    return read_delimited(data, name, request)


def _gunzipped(data: bytes, name: str) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            data = stream.read(MAX_GUNZIPPED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(Problem("unreadable", f"{name} is a damaged gzip file: {error}. Fetch it again.")) from None
    if len(data) > MAX_GUNZIPPED_BYTES:
        message = f"{name} unpacks to more than {MAX_GUNZIPPED_BYTES >> 20} MiB. Unpack it first, or use parquet."
        raise DataError(Problem("too-large", message))
    return data


def _typed(
    frame: pl.DataFrame | pl.LazyFrame, name: str, request: Request, constants: dict[str, str | None] | None = None
) -> Table:
    try:
        header = frame.collect_schema().names()
        if extra := {column: value for column, value in (constants or {}).items() if column not in header}:
            frame = frame.with_columns(pl.lit(value, pl.String).alias(column) for column, value in extra.items())
            header += extra
        found = locate(request.names, header) if request.names else every_column(header)
        if isinstance(frame, pl.LazyFrame):
            columns = frame.select(pl.nth(list(found.values()))).collect().get_columns()
        else:
            columns = [frame.to_series(position) for position in found.values()]
    except (*LIBRARY_ERRORS, OSError) as error:
        message = f"{name} cannot be read: {first_line(error)}. Check that it was written whole."
        raise DataError(Problem("unreadable", message)) from None
    return Table(pl.DataFrame(dict(zip(found, columns, strict=True))), header)


def _stacked(tables: dict[str, Table]) -> Table:
    """Several files as one, before any cell is parsed, so that one file's dates can settle another's."""
    first = next(iter(tables.values()))
    if len({table.is_text for table in tables.values()}) > 1:
        message = "The files mix parquet with text or workbooks. Pick one kind with a pattern, such as '*.parquet'."
        raise DataError(Problem("mixed-files", message, len(tables), tuple(tables)[:5]))
    columns = list(dict.fromkeys(column for table in tables.values() for column in table.frame.columns))
    problems = [
        missing_column(column, table.header, name)
        for name, table in tables.items()
        for column in columns
        if column not in table.frame
    ]
    frames = [table.frame for table in tables.values()]
    for column in columns:
        types = {frame[column].dtype for frame in frames if column in frame} - {pl.Null()}
        if len({"number" if dtype.is_numeric() else _without_unit(dtype) for dtype in types}) > 1:
            listed = " and ".join(sorted(map(str, types)))
            problems.append(Problem("mixed-files", f"'{column}' is {listed} in different files. Give it one type."))
    if problems:
        raise DataError(*problems)
    lines = [table.lines for table in tables.values() if table.lines is not None]
    return replace(
        first,
        frame=pl.concat(frames, how="diagonal_relaxed"),
        point_is_usual=all(table.point_is_usual for table in tables.values()),
        has_one_decimal_mark=all(table.has_one_decimal_mark for table in tables.values()),
        lines=pl.concat(lines) if lines else None,
        parts=[(name, table.frame.height) for name, table in tables.items()],
    )


def _without_unit(dtype: pl.DataType) -> pl.DataType:
    return pl.Datetime("us", dtype.time_zone) if isinstance(dtype, pl.Datetime) else dtype
