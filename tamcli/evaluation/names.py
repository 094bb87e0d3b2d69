"""Columns under names of our own, so that no user's column can clash with one or be read as a pattern."""

from collections.abc import Iterable, Sequence

import polars as pl


def quantile_column(level: float) -> str:
    return f"q{level}"


def column(frame: pl.DataFrame, name: str) -> pl.Series:
    """A user's column, without its name: even a Series' own methods read `^a$` and `*` as patterns."""
    return frame.get_column(name).alias("")


def numbered_keys(frame: pl.DataFrame, keys: Sequence[str]) -> dict[str, pl.Series]:
    return {f"key{place}": column(frame, key) for place, key in enumerate(keys)}


def numbered(known: pl.DataFrame, keys: dict[str, pl.Series], columns: dict[str, pl.Series]) -> pl.DataFrame:
    """`columns` with the `series` that `known` has for each row's numbered keys; rows of other series are dropped."""
    if not keys:
        return pl.DataFrame(columns).with_columns(series=pl.lit(0, pl.UInt32))
    if any(key.dtype != known.schema[name] for name, key in keys.items()):
        keys = {name: key.cast(pl.String) for name, key in keys.items()}
        known = known.cast(dict.fromkeys(keys, pl.String))
    joined = pl.DataFrame(keys | columns).join(known, on=list(keys), nulls_equal=True, maintain_order="left")
    return joined.drop(list(keys))


def series_label(values: Iterable[object]) -> str:
    """A series' keys as one name; a key that an aggregate sums over reads `all`."""
    return " / ".join("all" if value is None else str(value) for value in values)
