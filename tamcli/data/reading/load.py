"""From a source to the schema's columns."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from tamcli.data.schema import Schema
from tamcli.errors import DataError, Problem, UsageError, did_you_mean

Source = pl.DataFrame | pl.LazyFrame | str | Path


def load(source: Source, schema: Schema, *, optional: Collection[str] = ()) -> pl.DataFrame:
    """The schema's keys, time, target and value columns, in the source's row order."""
    if isinstance(source, str | Path):
        path = Path(source)
        if not path.is_file():
            raise UsageError(f"{path} does not exist. Check the path.")
        if path.suffix == ".parquet":
            source = pl.scan_parquet(path, glob=False)
        else:
            keys = dict.fromkeys(schema.series, pl.String)
            source = pl.read_csv(
                path, glob=False, try_parse_dates=True, schema_overrides=keys, infer_schema_length=None
            )
    actual = source.collect_schema().names()
    wanted = [*schema.series, schema.time_name, *schema.target, *schema.value_columns]
    if absent := [name for name in wanted if name not in actual and name not in optional]:
        raise DataError(
            *(Problem("missing-column", f"There is no column '{n}'. {did_you_mean(n, actual)}") for n in absent)
        )
    frame = source.lazy().select(name for name in wanted if name in actual).collect()
    if schema.is_wide:
        index = [name for name in frame.columns if name not in schema.target]
        frame = frame.unpivot(schema.target, index=index, variable_name="series", value_name="value")
    return frame
