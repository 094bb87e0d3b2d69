"""The strict, frozen base of everything that a spec can say."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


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


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


Name = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
"""A list of names, which may be written as one name alone."""
