"""Parquet files in chunks of rows, each small enough to read at once."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from tamcli.data.arrays import batches

PARQUET = b"PAR1"


@dataclass(frozen=True)
class Chunk:
    """Some whole files, or some rows of one."""

    files: tuple[Path, ...]
    start: int = 0
    rows: int | None = None


def scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


def row_counts(files: list[Path]) -> list[int] | None:
    """From the files' footers. None unless all are sound parquet; reading them then says what is wrong."""
    try:
        if not all(map(_is_parquet, files)):
            return None
        return [scan(file).select(pl.len()).collect().item() for file in files]
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None


def chunks(files: list[Path], counts: list[int], most: int) -> list[Chunk]:
    """In the files' order, of about `most` rows or fewer."""
    found, filled = [], [(file.absolute(), count) for file, count in zip(files, counts, strict=True) if count]
    for some in batches(np.array([count for _, count in filled]), most):
        *others, (file, count) = filled[some]
        if count <= most:
            found.append(Chunk(tuple(file for file, _ in filled[some])))
            continue
        found += [Chunk(tuple(file for file, _ in others))] if others else []
        rows = -(-count // -(-count // most))
        found += [Chunk((file,), start, rows) for start in range(0, count, rows)]
    return found


def _is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(len(PARQUET)) == PARQUET
