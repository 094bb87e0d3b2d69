"""A forecast as a file, in the format that its extension names."""

import sys
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import polars as pl

from tamcli.errors import UsageError
from tamcli.report.console import one_line
from tamcli.runtime.files import write_files

STDOUT = Path("-")
SHEET_ROWS = 1_048_575

Provenance = Callable[[], dict[str, str]]


def _delimited(frame: pl.DataFrame, target: Path | IO[Any], separator: str = ",") -> None:
    zoned = any(isinstance(dtype, pl.Datetime) and dtype.time_zone for dtype in frame.dtypes)
    frame.write_csv(target, separator=separator, datetime_format="%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if zoned else ""))


def _workbook(frame: pl.DataFrame, path: Path, provenance: Provenance) -> None:
    import xlsxwriter

    if frame.height > SHEET_ROWS:
        raise UsageError(
            f"The forecast has {frame.height:,} rows, and a sheet holds {SHEET_ROWS:,}. Write parquet or CSV."
        )
    # A sheet has no time zones, and must not take a series' name for a formula or a link.
    frame = frame.with_columns(pl.selectors.datetime(time_zone="*").dt.to_string("%Y-%m-%dT%H:%M:%S%:z"))
    with (
        path.open("wb") as file,
        xlsxwriter.Workbook(file, {"strings_to_formulas": False, "strings_to_urls": False}) as book,
    ):
        for name, value in provenance().items():
            book.set_custom_property(name, value)
        frame.write_excel(book, autofit=True)


_FORMATS: dict[str, Callable[[pl.DataFrame, Path, Provenance], object]] = {
    ".parquet": lambda frame, path, provenance: frame.write_parquet(path, metadata=provenance()),
    ".csv": lambda frame, path, provenance: _delimited(frame, path),
    ".tsv": lambda frame, path, provenance: _delimited(frame, path, "\t"),
    ".xlsx": _workbook,
}


def check_format(path: Path) -> None:
    if path != STDOUT and path.suffix.lower() not in _FORMATS:
        raise UsageError(
            f"Cannot tell the format of {path}. End its name with {', '.join(_FORMATS)}, or give - for stdout."
        )


def write_forecast(frame: pl.DataFrame, path: Path, provenance: Provenance) -> None:
    if path != STDOUT:
        write_files({path: lambda draft: _FORMATS[path.suffix.lower()](frame, draft, provenance)})
        return
    if sys.stdout.isatty():
        texts = [column for column in frame if column.dtype == pl.String]
        frame = frame.with_columns(
            text.replace({name: one_line(name) for name in text.unique().drop_nulls()}) for text in texts
        )
    buffer = BytesIO()
    _delimited(frame, buffer)
    sys.stdout.buffer.write(buffer.getvalue())
