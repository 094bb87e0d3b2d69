"""`init`: a strong, readable spec from the data alone."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from tamcli.authoring.discovery import Ask, Names, Roles, discover, split_names
from tamcli.authoring.recipe import portfolio
from tamcli.authoring.traits import Traits
from tamcli.authoring.writing import Draft, inline
from tamcli.data.leaks import find_leaks
from tamcli.data.reading.options import FileOptions
from tamcli.data.reading.preview import preview
from tamcli.data.reading.source import Source
from tamcli.engine.inputs import read_panel
from tamcli.errors import DataError, Problem, UsageError
from tamcli.runtime.progress import note
from tamcli.spec.load import load_spec
from tamcli.spec.plan import make_job, make_plan
from tamcli.spec.spec import Spec

_SHOWN_UNUSED = 12


def init(
    data: Source,
    horizon: int | str | None = None,
    *,
    time: Names = None,
    target: Names = None,
    series: Names = None,
    known_future: Names = None,
    observed_past: Names = None,
    static: Names = None,
    timezone: str | None = None,
    holidays: str | None = None,
    schema: Mapping[str, Any] | None = None,
    ask: Ask | None = None,
) -> Draft:
    """Find what was not given, and choose models that suit the data. `schema` holds any other keys of the schema.

    What cannot be inferred is put to `ask` or, without it, is an error that names the option.
    """
    extra = dict(schema or {}) | {
        key: value for key, value in [("timezone", timezone), ("holidays", holidays)] if value
    }
    if horizon is None and ask is None:
        raise UsageError("How far ahead? Say so with --horizon: a number of steps, or a duration such as 1d.")
    # Before any reading, so that a mistyped option fails at once.
    options = _bare_spec({"time": "time", "target": "target"} | extra, horizon or 1).data
    spelling = FileOptions.model_validate({key: getattr(options, key) for key in FileOptions.model_fields})
    frame = preview(data, spelling, text=split_names(series))
    kinds = {"known-future": known_future, "observed-past": observed_past, "static": static}
    roles = discover(frame, {"time": time, "target": target, "series": series, **kinds}, ask)
    horizon = horizon or (ask("How far ahead, in steps or as a duration such as 1d?", []) if ask else 1)
    horizon = int(horizon) if str(horizon).isdecimal() else horizon

    settings = _schema(roles, frame) | extra
    spec = _bare_spec(settings, horizon)
    try:
        panel = read_panel(spec.data, data)
    except DataError as error:
        if not any("schema." in problem.message for problem in error.problems):
            raise
        raise DataError(
            *error.problems, Problem("hint", "Give tam init a key of the schema as --set KEY=VALUE.")
        ) from None
    job = make_job(spec, make_plan(spec, panel.grid.frequency, panel.levels), panel.grid)
    for leak in find_leaks(panel, job.reach):
        note(leak.message)

    chosen = portfolio(Traits(panel, panel.grid.steps(spec.horizon)))
    if not panel.grid.is_integer or panel.grid.frequency.count > 1:
        settings["frequency"] = int(step) if (step := str(panel.grid.frequency)).isdecimal() else step
    if inputs := settings.pop("inputs", None):
        settings["inputs"] = inputs
    comments = {
        (): f"Forecasts {spec.data.target_name}: {panel.count:,} series, {panel.grid.label(panel.first.min())} to "
        f"{panel.grid.label(panel.last_target.max())}. Written by tam init, and yours to edit.",
        ("horizon",): _unused_comment(roles.unused),
    }
    draft = Draft({"schema": settings, "horizon": horizon} | chosen.values, comments | chosen.comments)
    make_plan(draft.spec, panel.grid.frequency, panel.levels)
    if roles.unused:
        note(f"Left out {', '.join(roles.unused[:_SHOWN_UNUSED])}. To use one, give --known-future or --observed-past.")
    return draft


def _bare_spec(schema: dict[str, Any], horizon: int | str) -> Spec:
    return load_spec({"schema": schema, "horizon": horizon, "models": {"naive": "naive"}})


def _schema(roles: Roles, frame: pl.DataFrame) -> dict[str, Any]:
    def declared(name: str, kind: str) -> Any:
        # Codes such as 007 would otherwise be read as numbers.
        column = frame.get_column(name)
        is_code = column.dtype == pl.String and column.str.contains(r"^\s*\d+\s*$").all()
        return {"kind": kind, "categorical": True} if is_code else kind

    settings = {"time": roles.time, "target": roles.target, "series": roles.series}
    named = {
        key: names[0] if len(names) == 1 and key != "series" else names for key, names in settings.items() if names
    }
    return named | {"inputs": {name: declared(name, kind) for name, kind in roles.inputs.items()}}


def _unused_comment(names: list[str]) -> str:
    if not names:
        return ""
    listed = ", ".join(map(inline, names[:_SHOWN_UNUSED])) + (", ..." if len(names) > _SHOWN_UNUSED else "")
    return f"Not used: {listed}\nDeclare one as known-future only if you will have it for the whole horizon."
