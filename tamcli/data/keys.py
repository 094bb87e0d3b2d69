"""Series keys and category levels: numbering them, and matching them between files."""

import numpy as np
import polars as pl

from tamcli.data.arrays import Array


def number_series(keys: pl.DataFrame, heads: Array) -> tuple[pl.DataFrame, Array]:
    """The distinct keys, sorted, and the position among them of each row in `heads`."""
    if not keys.width:
        return keys, np.zeros(len(heads), np.int64)
    rows = _positional(keys if len(heads) == keys.height else keys[heads])
    ordered = rows.unique().sort(rows.columns)
    return pl.DataFrame(dict(zip(keys.columns, ordered, strict=True))), _positions(ordered, rows)


def key_runs(keys: pl.DataFrame, height: int) -> Array:
    """The first row of each run of rows with the same keys."""
    changed = np.zeros(height, bool)
    changed[:1] = True
    for column in keys:
        changed[1:] |= column[1:].ne_missing(column[:-1]).to_numpy()
    return np.flatnonzero(changed)


def match_series(known: pl.DataFrame, keys: pl.DataFrame) -> Array:
    """The position in `known` of each row of `keys`, or -1. Keys match by their text, whatever their type."""
    if not keys.width:
        return np.zeros(1, np.int64)
    return _positions(_positional(as_text(known)), _positional(as_text(keys)))


def key_hashes(keys: pl.DataFrame) -> Array:
    """(S,) a number for each series that looks random, and owes nothing to the other series."""
    return as_text(keys).hash_rows().to_numpy() if keys.width else np.zeros(1, np.uint64)


def as_text(keys: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([text_of(column) for column in keys])


def text_of(column: pl.Series) -> pl.Series:
    """Values as text, so that 7, 7.0 and "7" from three files are one level."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def encode(column: pl.Series) -> tuple[Array, list[str]]:
    """Each value's code (NaN if missing) and the levels, in numeric order if all are numbers."""
    values = column.unique().drop_nulls()
    levels = pl.DataFrame({"value": values, "text": text_of(values)}).drop_nulls()
    levels = levels.sort(pl.col("text").cast(pl.Float64, strict=False), "text", nulls_last=True)
    positions = _positions(levels.select("value"), column.alias("value").to_frame())
    return np.where(positions < 0, np.nan, positions), levels["text"].to_list()


def recode(codes: Array, levels: list[str], wanted: list[str]) -> tuple[Array, list[str]]:
    """The same values as codes into `wanted`, which any other levels are appended to."""
    merged = list(dict.fromkeys([*wanted, *levels]))
    position = {level: code for code, level in enumerate(merged)}
    table = np.array([*(position[level] for level in levels), np.nan])
    return table[np.nan_to_num(codes, nan=len(levels)).astype(np.int64)], merged


def _positional(keys: pl.DataFrame) -> pl.DataFrame:
    """Under names of our own, since polars reads some of users' names as patterns."""
    return pl.DataFrame([column.alias(f"key{i}") for i, column in enumerate(keys)])


def _positions(known: pl.DataFrame, rows: pl.DataFrame) -> Array:
    found = rows.join(known.with_row_index(), on=known.columns, how="left", nulls_equal=True, maintain_order="left")
    return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()
