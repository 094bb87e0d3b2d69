"""From what a user hands to a verb, to a Panel or to Blocks of them."""

from collections.abc import Callable, Collection

import polars as pl

from tamcli.data.aggregates import with_aggregates
from tamcli.data.arrays import Array
from tamcli.data.blocks import Block, Blocks
from tamcli.data.build import Whole, build_panel
from tamcli.data.dealing import Recipe, deal
from tamcli.data.feeds import feed_of, located
from tamcli.data.fences import Fences, sizes
from tamcli.data.grid import Grid
from tamcli.data.hierarchy import Chains
from tamcli.data.keys import text_of
from tamcli.data.panel import NEVER, Panel, Spans
from tamcli.data.reading.load import Source, load
from tamcli.data.schema import Schema
from tamcli.data.telling import suggest_keys
from tamcli.engine.model import FittedModel
from tamcli.errors import DataError, Problem
from tamcli.formula.job import Job
from tamcli.runtime.executor import Executor
from tamcli.runtime.progress import note
from tamcli.spec.plan import make_job, make_plan
from tamcli.spec.spec import Spec


def read_panel(schema: Schema, data: Source, hierarchy: Chains = ()) -> Panel:
    frame = load(data, schema, note=note)
    try:
        panel = build_panel(frame, schema)
    except DataError as error:
        raise DataError(*suggest_keys(error.problems, schema, data)) from None
    _require_targets(panel)
    return with_aggregates(panel, hierarchy)


def read_panel_for(model: FittedModel, data: Source, future: Source | None = None) -> Panel:
    """On the model's grid, with the model's categories."""
    schema = _serving_schema(model)
    frames = [load(source, schema, optional=optional, note=note) for source, optional in _sources(model, data, future)]
    panel = _serving_panel(frames, schema, model.grid, model.levels)
    _require_targets(panel)
    return with_aggregates(panel, model.spec.hierarchy)


def read_blocks(spec: Spec, data: Source, executor: Executor, burden: Callable[[Job], int] = lambda job: 1) -> Blocks:
    """Blocks are `burden` times smaller than usual, for work that keeps many rows for each that it reads."""

    def sizes_of(grid: Grid, lengths: Array) -> Array:
        job = make_job(spec, make_plan(spec, grid.frequency), grid)
        return sizes(spec.data, lengths, len(job.steps)) * burden(job)

    data = located(data, executor)
    recipe = Recipe(spec.data, lambda frames, whole: build_panel(frames[0], spec.data, whole), sizes_of)
    return _read([(data, [])], recipe, spec.hierarchy, lambda: read_panel(spec.data, data, spec.hierarchy), executor)


def read_blocks_for(model: FittedModel, data: Source, future: Source | None, executor: Executor) -> Blocks:
    """As `read_panel_for`, with each block inside one of the model's shards."""
    schema, levels, steps = _serving_schema(model), list(model.levels), len(model.job.steps)

    def build(frames: list[pl.DataFrame], whole: Whole) -> Panel:
        return _serving_panel(frames, schema, whole, levels)

    data, future = located(data, executor), None if future is None else located(future, executor)
    recipe = Recipe(schema, build, lambda grid, lengths: sizes(schema, lengths, steps), model.grid, model.fences)
    sources = _sources(model, data, future)
    return _read(sources, recipe, model.spec.hierarchy, lambda: read_panel_for(model, data, future), executor)


def _read(
    sources: list[tuple[Source, list[str]]],
    recipe: Recipe,
    hierarchy: Chains,
    at_once: Callable[[], Panel],
    executor: Executor,
) -> Blocks:
    """A hierarchy ties its series together, so it is one block, as a lone series is."""
    schema = recipe.schema
    is_one = bool(hierarchy) or not schema.keys
    feeds = [feed_of(source, optional, schema, is_one) for source, optional in sources]
    if executor.is_local and all(len(feed.chunks) == 1 for feed in feeds):
        panel = at_once()
        fences = recipe.fences or Fences.around(panel.keys)
        if not is_one:
            fences = fences.split(panel.keys, recipe.sizes(panel.grid, panel.lengths))
        return Blocks.cut(panel, fences, executor)
    if is_one:
        store = executor.store(1)
        block = executor.run(lambda: Block.of(panel := at_once(), store.keep(panel)))
        return Blocks([block], Fences.around(block.keys), executor, store)
    blocks = deal(feeds, recipe, executor)
    _require_targets(blocks)
    return blocks


def _sources(model: FittedModel, data: Source, future: Source | None) -> list[tuple[Source, list[str]]]:
    """Each with the columns that it may lack."""
    schema, needed = _serving_schema(model), model.plan.future_inputs()
    optional = [name for name in (schema.target_name, *schema.value_columns) if name not in needed]
    return [(data, [])] if future is None else [(data, []), (future, optional)]


def _serving_schema(model: FittedModel) -> Schema:
    """Weights matter only in training, so they are not read."""
    schema = model.spec.data
    inputs = {
        name: entry.model_copy(update={"categorical": name in model.levels}) for name, entry in schema.inputs.items()
    }
    return schema.model_copy(update={"inputs": inputs, "weight": None})


def _serving_panel(frames: list[pl.DataFrame], schema: Schema, grid: Grid | Whole, levels: Collection[str]) -> Panel:
    frame, *future = frames
    return build_panel(_with_future(frame, future[0], schema) if future else frame, schema, grid, levels)


def _require_targets(data: Spans) -> None:
    if (data.last_target == NEVER).all():
        message = f"'{data.schema.target_name}' is empty in every row. Give its history too: forecasts start after it."
        raise DataError(Problem("no-target", message))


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
