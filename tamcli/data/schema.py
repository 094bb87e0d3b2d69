"""What the data holds, and when each column is known."""

from collections import Counter
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, field_validator, model_validator

from tamcli.data.calendar import holiday_dates
from tamcli.data.duration import Span
from tamcli.data.reading.options import FileOptions
from tamcli.errors import did_you_mean
from tamcli.settings import Name, Names, SettingError, Settings

OUTPUT_COLUMNS = ("origin", "step", "forecast", "status", "actual", "model")


class Input(Settings):
    kind: Literal["static", "known-future", "observed-past"]
    delay: int = Field(0, ge=0, le=1_000_000)
    issued: Name | None = None
    categorical: bool = False
    aggregate: Literal["sum", "mean"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_kind_alone(cls, value: Any) -> Any:
        return {"kind": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.delay and self.kind != "observed-past":
            raise SettingError("only an observed-past input can have a delay. Remove it, or change the kind.", "delay")
        if self.issued and self.kind != "known-future":
            raise SettingError("only a known-future input can be issued. Remove it, or change the kind.", "issued")
        return self


class Schema(FileOptions):
    time: Names
    target: Names
    series: Names = []
    inputs: dict[Name, Input] = {}
    frequency: Span | None = None
    timezone: str | None = None
    holidays: str | None = None
    weight: Name | None = None
    bounds: Annotated[list[float | None], Field(min_length=2, max_length=2)] | None = None
    absent: Literal["missing", "zero"] = "missing"
    duplicates: Literal["error", "sum", "mean", "last"] = "error"
    align: Literal["time", "end"] = "time"

    @property
    def is_wide(self) -> bool:
        """Whether the file has one series to a column, which is read as the key `series` and the target `value`."""
        return len(self.target) > 1

    @property
    def time_name(self) -> str:
        """The time column once read; several columns become one, under the first one's name."""
        return self.time[0]

    @property
    def target_name(self) -> str:
        return "value" if self.is_wide else self.target[0]

    @property
    def keys(self) -> list[str]:
        return [*self.series, "series"] if self.is_wide else self.series

    @property
    def value_columns(self) -> list[str]:
        """Every column besides the time, the keys and the target. A key may also be declared as a static input."""
        issued = [entry.issued for entry in self.inputs.values() if entry.issued]
        names = dict.fromkeys([*self.inputs, *issued, *([self.weight] if self.weight else [])])
        return [name for name in names if name not in self.keys]

    def of_kind(self, kind: str) -> list[str]:
        return [name for name, entry in self.inputs.items() if entry.kind == kind]

    @property
    def fingerprint(self) -> dict[str, str]:
        """Each input's name, kind and delay: what must not change between training and serving."""
        return {
            name: entry.kind
            + (f", delay {entry.delay}" if entry.delay else "")
            + (f", issued as {entry.issued}" if entry.issued else "")
            for name, entry in sorted(self.inputs.items())
        }

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        try:
            return zone and ZoneInfo(zone).key
        except (KeyError, ValueError, OSError):
            hint = did_you_mean(str(zone), sorted(available_timezones()))
            raise ValueError(f"'{zone}' is not a time zone. {hint}") from None

    @field_validator("holidays")
    @classmethod
    def _known_country(cls, place: str | None) -> str | None:
        if place is not None:
            holiday_dates(place, range(0))
        return place

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in ("time", "target"):
            if not getattr(self, key):
                raise SettingError("names no column. Give one.", key)
        roles = Counter([*self.time, *self.target, *self.keys, *([self.target_name] if self.is_wide else [])])
        if twice := [name for name, count in roles.items() if count > 1]:
            raise SettingError(f"'{twice[0]}' has two roles among time, target and series. Give it one.")
        for name, entry in self.inputs.items():
            if name in roles and not (name in self.series and entry.kind == "static"):
                message = f"'{name}' is already the time, the target or a key. Remove it from inputs."
                raise SettingError(message, "inputs", name)
            issued = self.inputs.get(entry.issued or "")
            if entry.issued in (*roles, name) or (issued and (issued.kind != "known-future" or issued.issued)):
                message = f"'{entry.issued}' is not known ahead. Name the column that holds the forecast of '{name}'."
                raise SettingError(message, "inputs", name, "issued")
        if self.weight in roles:
            raise SettingError(f"'{self.weight}' is already the time, the target or a key. Copy it first.", "weight")
        for name in (self.time_name, *self.keys):
            if name in OUTPUT_COLUMNS:
                message = f"'{name}' is also a column of the forecast. Rename it in the data."
                raise SettingError(message, "series" if name in self.keys else "time")
        low, high = self.bounds or (None, None)
        if low is not None and high is not None and low >= high:
            raise SettingError("bounds are [low, high], with low below high.", "bounds")
        return self
