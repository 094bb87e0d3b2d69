"""From what a user hands to a verb, to a Panel."""

import polars as pl

from tamcli.data.aggregates import with_aggregates
from tamcli.data.build import build_panel
from tamcli.data.hierarchy import Chains
from tamcli.data.keys import text_of
from tamcli.data.panel import NEVER, Panel
from tamcli.data.reading.load import Source, load
from tamcli.data.schema import Schema
from tamcli.data.telling import suggest_keys
from tamcli.engine.model import FittedModel
from tamcli.errors import DataError, Problem
from tamcli.runtime.progress import note


def read_panel(schema: Schema, data: Source, hierarchy: Chains = ()) -> Panel:
    frame = load(data, schema, note=note)
    try:
        panel = build_panel(frame, schema)
    except DataError as error:
        raise DataError(*suggest_keys(error.problems, schema, data)) from None
    return with_aggregates(_with_targets(panel), hierarchy)


def read_panel_for(model: FittedModel, data: Source, future: Source | None = None) -> Panel:
    """On the model's grid, with the model's categories. Weights matter only in training, so they are not read."""
    schema = model.spec.data
    inputs = {
        name: entry.model_copy(update={"categorical": name in model.levels}) for name, entry in schema.inputs.items()
    }
    schema = schema.model_copy(update={"inputs": inputs, "weight": None})
    frame = load(data, schema, note=note)
    if future is not None:
        needed = model.plan.future_inputs()
        optional = [name for name in (schema.target_name, *schema.value_columns) if name not in needed]
        frame = _with_future(frame, load(future, schema, optional=optional, note=note), schema)
    return with_aggregates(_with_targets(build_panel(frame, schema, model.grid, model.levels)), model.spec.hierarchy)


def _with_targets(panel: Panel) -> Panel:
    if (panel.last_target == NEVER).all():
        message = f"'{panel.schema.target_name}' is empty in every row. Give its history too: forecasts start after it."
        raise DataError(Problem("no-target", message))
    return panel


def _with_future(frame: pl.DataFrame, future: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """The future file's rows added; where both have a row, its inputs win."""
    unknowable = [schema.target_name, *schema.of_kind("observed-past")]
    names = {name: f"column{i}" for i, name in enumerate(frame.columns)}
    identity = [names[name] for name in (*schema.keys, schema.time_name)]
    pairs = [
        _alike(frame.get_column(column.name), column, schema) for column in future if column.name not in unknowable
    ]
    frame = frame.with_columns(ours for ours, _ in pairs)
    # A local hour that comes twice must pair off in order.
    ours, theirs = (
        pl.DataFrame([column.alias(names[column.name]) for column in columns]).with_columns(
            occurrence=pl.int_range(pl.len()).over(identity)
        )
        for columns in (frame.get_columns(), [theirs for _, theirs in pairs])
    )
    merged = ours.update(theirs, on=[*identity, "occurrence"], how="full")
    return pl.DataFrame({name: merged[alias] for name, alias in names.items()})


def _alike(ours: pl.Series, theirs: pl.Series, schema: Schema) -> tuple[pl.Series, pl.Series]:
    """One column of the data and of the future file, in one type."""
    if ours.name not in (*schema.keys, schema.time_name):
        if ours.dtype.is_numeric() and theirs.dtype.is_numeric():
            return ours.cast(pl.Float64), theirs.cast(pl.Float64)
        return (ours, theirs) if ours.dtype == theirs.dtype else (text_of(ours), text_of(theirs))
    zones = {isinstance(column.dtype, pl.Datetime) and bool(column.dtype.time_zone) for column in (ours, theirs)}
    converted = theirs.cast(ours.dtype, strict=False)
    if converted.has_nulls() or len(zones) > 1 or ours.dtype.is_temporal() != theirs.dtype.is_temporal():
        message = f"'{ours.name}' is {ours.dtype} in the data, but {theirs.dtype} in the future file. Write them alike."
        raise DataError(Problem("column-type", message))
    return ours, converted
