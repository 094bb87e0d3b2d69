"""Run every check that the arguments allow, and gather all that they find."""

from dataclasses import replace

import numpy as np
import polars as pl

from tamcli.data.aggregates import with_aggregates
from tamcli.data.build import inspect_panel
from tamcli.data.contract import LARGEST_VALUE
from tamcli.data.leaks import find_leaks
from tamcli.data.panel import NEVER, Panel
from tamcli.data.reading.load import Source, load
from tamcli.data.schema import Schema
from tamcli.data.telling import suggest_keys
from tamcli.engine.check import data as data_checks
from tamcli.engine.check import model as model_checks
from tamcli.engine.check.estimates import estimate
from tamcli.engine.check.result import SchemaCheck
from tamcli.engine.model import FittedModel
from tamcli.engine.modelfile import ModelSource, load_model
from tamcli.errors import DataError, Problem
from tamcli.runtime.progress import note
from tamcli.spec.load import SpecSource, load_spec
from tamcli.spec.plan import make_job, make_plan
from tamcli.spec.spec import Spec


def schema_check(spec: SpecSource, data: Source | None = None, *, model: ModelSource | None = None) -> SchemaCheck:
    """A bad spec or model file raises its error; problems in the data, or with the model, are in the result."""
    spec, fitted = load_spec(spec), None if model is None else load_model(model)
    result = SchemaCheck()
    result.record("spec")
    frame, schema = (None, spec.data) if data is None else _read(data, spec.data, result)
    panel = None if frame is None else _arrange(frame, schema, result)
    if data is not None:
        result.problems = suggest_keys(result.problems, schema, data)
    if fitted:
        result.record("model", *model_checks.differences(spec, panel.grid if panel else None, fitted))
    if panel:
        _check_panel(spec, panel, fitted, result)
    return result


def _read(data: Source, schema: Schema, result: SchemaCheck) -> tuple[pl.DataFrame | None, Schema]:
    """The frame, and the schema of what could be read: a bad input must not hide the problems of the rest."""
    try:
        frame = load(data, schema, note=note)
    except DataError as error:
        result.record("columns", error.problems)
    else:
        result.record("columns")
        return frame, schema
    for attempt in (schema, schema.model_copy(update={"inputs": {}, "weight": None})):
        try:
            frame = load(data, attempt, optional=attempt.value_columns)
        except DataError:
            continue
        inputs = {n: entry for n, entry in attempt.inputs.items() if n in frame and (entry.issued or n) in frame}
        weight = attempt.weight if attempt.weight in frame.columns else None
        return frame, attempt.model_copy(update={"inputs": inputs, "weight": weight})
    return None, schema


def _arrange(frame: pl.DataFrame, schema: Schema, result: SchemaCheck) -> Panel | None:
    target = frame.get_column(schema.target_name).cast(pl.Float64).to_numpy()
    target = target[np.abs(target) <= LARGEST_VALUE]
    result.data = {"rows": frame.height, **dict.fromkeys(["series", "frequency", "first", "last"])}
    result.data |= {"target_count": len(target), "target_sum": float(target.sum())}
    try:
        panel, problems = inspect_panel(frame, schema)
    except DataError as error:
        result.record("rows", error.problems)
        return None
    result.data |= data_checks.describe(panel)
    if is_empty := (panel.last_target == NEVER).all():
        problems.append(Problem("no-target", f"'{schema.target_name}' is empty in every row. Give its history."))
    result.record("rows", problems)
    finite = {name: np.where(np.abs(values) <= LARGEST_VALUE, values, np.nan) for name, values in panel.columns.items()}
    return None if is_empty else replace(panel, columns=finite) if problems else panel


def _check_panel(spec: Spec, panel: Panel, fitted: FittedModel | None, result: SchemaCheck) -> None:
    plan = make_plan(spec, panel.grid.frequency, panel.levels)
    job = make_job(spec, plan, panel.grid)
    result.record("gaps", *data_checks.gaps(panel))
    result.record("leaks", find_leaks(panel, job.reach))
    if fitted is None:
        result.record("history", *data_checks.history(plan, job, panel))
    if panel.schema is not spec.data:
        return
    stale, future = data_checks.next_forecast(plan, job, panel)
    result.record("stale", *stale)
    result.record("future", *future)
    panel = with_aggregates(panel, spec.hierarchy)
    result.estimates = estimate(plan, job, panel)
    if fitted is None or result.checks["model"] == "failed":
        return
    if retyped := sorted(panel.levels.keys() ^ fitted.levels.keys()):
        message = "'{}' was {} when the model was fitted, and is not now. Correct the column, or fit again."
        kinds = {name: "a category" if name in fitted.levels else "a number" for name in retyped}
        result.record("model", [Problem("column-type", message.format(*pair)) for pair in kinds.items()])
        return
    roster, panel = model_checks.roster(fitted, panel).meeting(panel)
    result.record("history", model_checks.serving(roster, panel))
    result.record("novelty", *model_checks.novelty(roster, panel))
    result.record("ranges", *model_checks.far_values(roster, panel))
