"""The strict, frozen base of everything that a spec can say."""

import re
import reprlib
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import ErrorDetails

from tamcli.errors import did_you_mean

KeyPath = tuple[str | int, ...]


class Settings(BaseModel):
    # defer_build: a command pays only for the classes that it uses.
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        defer_build=True,
    )


class SettingError(ValueError):
    """Raised by a validator to blame one key below the settings that it checks."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


def explain_error(error: ErrorDetails, keys: Iterable[str]) -> tuple[KeyPath, str, str]:
    """One of pydantic's errors as the path to blame, the fault and the fix. `keys` are those allowed beside it."""
    path, kind, context = error["loc"], error["type"], error.get("ctx", {})
    found = reprlib.repr(error["input"])
    if kind == "value_error":
        fault, _, fix = str(context["error"]).partition(". ")
        return (*path, *getattr(context["error"], "path", ())), fault.removesuffix("."), fix
    if kind == "extra_forbidden":
        return path, "unknown key", did_you_mean(str(path[-1]), keys) or "Remove it."
    if kind == "missing":
        return path, "missing", "Add it."
    if kind == "literal_error":
        return (
            path,
            f"{found} is not a choice",
            did_you_mean(str(error["input"]), re.findall("'(.*?)'", context["expected"])),
        )
    wanted = "Input should be a mapping of keys to values" if kind in ("model_type", "dict_type") else error["msg"]
    quote = " Put it in quotes." if kind == "string_type" and isinstance(error["input"], int | float) else ""
    return path, f"cannot be {found}", f"{re.sub('^Input', 'It', wanted).replace(' after validation', '')}.{quote}"


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


Name = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(_as_list, json_schema_input_type=Name | list[Name])]
"""A list of names, which may be written as one name alone."""
