"""A forecast as a file, in the format that its extension names."""

import sys
from collections.abc import Callable
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from tamcli.errors import UsageError
from tamcli.report.console import one_line
from tamcli.runtime.files import write_files

STDOUT = Path("-")
SHEET_ROWS = 1_048_575

TRACED_FORMATS = (".parquet", ".xlsx")
"""Those that hold the provenance."""

Provenance = dict[str, str]


def _delimited(rows: pl.LazyFrame, target: Path | IO[Any], separator: str = ",", header: bool = True) -> None:
    zoned = any(isinstance(dtype, pl.Datetime) and dtype.time_zone for dtype in rows.collect_schema().dtypes())
    spelling = "%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if zoned else "")
    rows.sink_csv(target, separator=separator, datetime_format=spelling, include_header=header)


def _workbook(rows: pl.LazyFrame, path: Path, provenance: Provenance) -> None:
    import xlsxwriter

    if (count := rows.select(pl.len()).collect().item()) > SHEET_ROWS:
        raise UsageError(f"The forecast has {count:,} rows, and a sheet holds {SHEET_ROWS:,}. Write parquet or CSV.")
    # A sheet has no time zones, and must not take a series' name for a formula or a link.
    frame = rows.collect().with_columns(pl.selectors.datetime(time_zone="*").dt.to_string("%Y-%m-%dT%H:%M:%S%:z"))
    with (
        path.open("wb") as file,
        xlsxwriter.Workbook(file, {"strings_to_formulas": False, "strings_to_urls": False}) as book,
    ):
        for name, value in provenance.items():
            book.set_custom_property(name, value)
        frame.write_excel(book, autofit=True)


_FORMATS: dict[str, Callable[[pl.LazyFrame, Path, Provenance], object]] = {
    ".parquet": lambda frame, path, provenance: frame.sink_parquet(path, metadata=provenance),
    ".csv": lambda frame, path, provenance: _delimited(frame, path),
    ".tsv": lambda frame, path, provenance: _delimited(frame, path, "\t"),
    ".xlsx": _workbook,
}


def check_format(path: Path) -> None:
    if path != STDOUT and path.suffix.lower() not in _FORMATS:
        raise UsageError(
            f"Cannot tell the format of {path}. End its name with {', '.join(_FORMATS)}, or give - for stdout."
        )


def write_forecast(rows: pl.LazyFrame, path: Path, provenance: Provenance) -> None:
    if path != STDOUT:
        write_files({path: lambda draft: _FORMATS[path.suffix.lower()](rows, draft, provenance)})
        return
    for number, frame in enumerate(chain([rows.clear().collect()], rows.collect_batches())):
        texts = [column for column in frame if column.dtype == pl.String and sys.stdout.isatty()]
        safe = (text.replace({name: one_line(name) for name in text.unique().drop_nulls()}) for text in texts)
        buffer = BytesIO()
        _delimited(frame.with_columns(safe).lazy(), buffer, header=not number)
        sys.stdout.buffer.write(buffer.getvalue())
