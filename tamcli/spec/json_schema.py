"""The spec's JSON Schema, with the short spellings that validators accept."""

from typing import Any

from pydantic.json_schema import models_json_schema

from tamcli.models.registry import MODELS
from tamcli.settings import Settings
from tamcli.spec.spec import DEFAULT_MODEL, Spec
from tamcli.stack.registry import LAYERS


def spec_json_schema() -> dict[str, Any]:
    classes: list[type[Settings]] = [Spec, *MODELS.values(), *LAYERS.values()]
    definitions = models_json_schema([(settings, "validation") for settings in classes])[1]["$defs"]
    spec = definitions.pop("Spec")
    for section, slot, kinds in (("models", "additionalProperties", MODELS), ("stack", "items", LAYERS)):
        short = {"type": "string"} if section == "models" else {"enum": list(kinds)}
        spec["properties"][section][slot] = {
            "anyOf": [short, *({"$ref": f"#/$defs/{cls.__name__}"} for cls in kinds.values())]
        }
        for kind, settings in kinds.items():
            if kind != DEFAULT_MODEL:
                definitions[settings.__name__].setdefault("required", []).append("kind")
    entry = definitions["Input"]
    definitions["Input"] = {"anyOf": [{"enum": entry["properties"]["kind"]["enum"]}, entry]}
    del definitions["Model"], definitions["Layer"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **spec, "$defs": definitions}
