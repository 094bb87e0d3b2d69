"""A path, a dict or a Spec, to a checked Spec."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tamcli.data.schema import Input, Schema
from tamcli.errors import SpecError
from tamcli.evaluation.gates import Gate
from tamcli.models.registry import MODELS
from tamcli.settings import KeyPath, Settings, explain_error
from tamcli.spec.document import Document, read_document
from tamcli.spec.plan import make_plan
from tamcli.spec.spec import DEFAULT_MODEL, BacktestSettings, Spec
from tamcli.stack.registry import LAYERS

SpecSource = Spec | Mapping[str, Any] | str | PathLike[str]
MAX_FAULTS = 20


def load_spec(source: SpecSource) -> Spec:
    spec = parse_spec(source)
    make_plan(spec)
    return spec


def parse_spec(source: SpecSource) -> Spec:
    """Keys and values are checked; formulas and wiring are not yet."""
    if isinstance(source, Spec):
        return source
    document = Document() if isinstance(source, Mapping) else read_document(Path(source))
    values = dict(source) if isinstance(source, Mapping) else document.values
    if not isinstance(values, dict):
        raise SpecError(f"{document.name} is not a spec. A spec is YAML with the keys schema, horizon and formula.")
    try:
        spec = Spec.model_validate(values)
    except ValidationError as error:
        raise SpecError(_report(error, values, document)) from None
    spec._document = document
    return spec


def _report(error: ValidationError, values: dict[str, Any], document: Document) -> str:
    details = error.errors()[:MAX_FAULTS]
    faults = [explain_error(detail, _keys_at(detail["loc"][:-1], values)) for detail in details]
    fixes = " ".join(fix for _, _, fix in faults)
    messages = []
    for path, fault, fix in sorted(faults, key=lambda fault: document.line(fault[0])):
        # A misspelt key is one fault, not an unknown key and a missing one.
        if fault == "missing" and f"Did you mean '{path[-1]}'?" in fixes:
            continue
        if fault == "unknown key" and any(mark in str(path[-1]) for mark in "()=~"):
            fix = "A formula inside {...} needs quotes."
        messages.append(document.message(path, fault, fix))
    return "\n\n".join(messages)


def _keys_at(path: KeyPath, values: dict[str, Any]) -> list[str]:
    """The keys allowed in the mapping at a path."""
    settings: type[Settings] | None
    match path:
        case ("models" | "stack" as section, entry) if isinstance(values[section][entry], dict):
            kinds: Mapping[str, type[Settings]] = MODELS if section == "models" else LAYERS
            settings = kinds.get(values[section][entry].get("kind", DEFAULT_MODEL))
        case ("schema", "inputs", _):
            settings = Input
        case ("backtest", "gates", _):
            settings = Gate
        case _:
            sections: dict[KeyPath, type[Settings]] = {(): Spec, ("schema",): Schema, ("backtest",): BacktestSettings}
            settings = sections.get(path)
    return [field.alias or name for name, field in settings.model_fields.items()] if settings else []
