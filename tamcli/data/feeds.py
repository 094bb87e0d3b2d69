"""A source of rows in chunks, each of which a thread or a worker can read on its own."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tamcli.data.fences import block_count, row_values
from tamcli.data.reading.chunks import chunks, row_counts, scan
from tamcli.data.reading.load import Source
from tamcli.data.reading.names import locate
from tamcli.data.reading.paths import STDIN, expand
from tamcli.data.schema import Schema
from tamcli.errors import DataError, Problem, UsageError
from tamcli.runtime.executor import Executor
from tamcli.runtime.progress import note


@dataclass(frozen=True)
class Feed:
    """The data, or the future file."""

    chunks: Sequence[Source]
    optional: Sequence[str] = ()
    """The columns that it may lack."""


def located(source: Source, executor: Executor) -> Source:
    """For a cluster, a path that means the same in any worker's folder."""
    if executor.is_local:
        return source
    if not isinstance(source, str | Path) or Path(source) == STDIN:
        raise UsageError("A cluster's workers read the data themselves. Write it where they can, and give its path.")
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (as in `expand`)
    return path.absolute() if path.exists() or not str(source) else Path(glob.escape(str(Path.cwd())), path)


def feed_of(source: Source, optional: Sequence[str], schema: Schema, is_one: bool) -> Feed:
    """Large parquet is in several chunks, unless it `is_one` block whatever its size. Anything else is one."""
    if is_one or not isinstance(source, str | Path):
        return Feed([source], optional)
    files, others = expand(source)
    counts = row_counts(files) or [0]
    if (count := int(block_count(sum(counts) * row_values(schema) * len(schema.target)))) == 1:
        return Feed([source], optional)
    if others:
        note(f"Left out {len(others)} file(s) that are not tables, such as {others[0]}.")
    _refuse_loose_dates(scan(files[counts.index(max(counts))]), schema)
    return Feed(chunks(files, counts, -(-sum(counts) // count)), optional)


def _refuse_loose_dates(file: pl.LazyFrame, schema: Schema) -> None:
    """Whether the day or the month comes first is settled by all the dates together, which no chunk has."""
    types = file.collect_schema()
    place = locate(schema.time[:1], types.names()).get(schema.time_name)
    if schema.time_format or place is None or types.dtypes()[place] not in (pl.String, pl.Categorical, pl.Enum):
        return
    dates = file.select(pl.nth(place)).head(1000).collect().to_series().cast(pl.String)
    if len(loose := dates.filter(dates.str.contains(r"^\s*\d{1,2}[-/. ]\d{1,2}[-/. ]\d"))):
        message = (
            f"'{schema.time_name}' is text such as '{loose[0]}', in data that is too large to settle its order from. "
            "Set schema.time_format to day-first or month-first."
        )
        raise DataError(Problem("ambiguous-date", message))
