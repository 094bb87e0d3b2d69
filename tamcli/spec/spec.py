"""The spec, composed from the settings of the schema, the models, the layers and the gates."""

from collections.abc import Callable, Mapping
from datetime import date, datetime, time
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PrivateAttr, SerializeAsAny, field_validator, model_validator

from tamcli.data.duration import Span
from tamcli.data.schema import Schema
from tamcli.errors import did_you_mean
from tamcli.evaluation.gates import Gates
from tamcli.models.base import Model
from tamcli.models.registry import MODELS
from tamcli.settings import Name, SettingError, Settings
from tamcli.spec.document import Document
from tamcli.spec.hierarchy import ChainsSetting, check_hierarchy, check_order
from tamcli.stack.base import Layer
from tamcli.stack.registry import LAYERS

MAX_ENTRIES = 100
DEFAULT_MODEL = "tam"


def _by_kind(kinds: Mapping[str, type[Settings]], default: str | None) -> Callable[[Any], Any]:
    def build(value: Any) -> Any:
        if isinstance(value, Settings):
            return value
        settings = {"formula" if default and "~" in value else "kind": value} if isinstance(value, str) else value
        kind = settings.get("kind", default) if isinstance(settings, dict) else None
        if not isinstance(kind, str):
            raise SettingError(f"needs a kind. Choose from: {', '.join(kinds)}.")
        if kind not in kinds:
            raise SettingError(f"there is no kind '{kind}'. {did_you_mean(kind, kinds)}", "kind")
        return kinds[kind].model_validate(settings)

    return build


def _moment(value: Any) -> Any:
    if isinstance(value, str | date):
        try:
            datetime.fromisoformat(str(value))
        except ValueError:
            raise ValueError(f"'{value}' is not a time. Write 2024-03-31 or 2024-03-31T23:30.") from None
        return str(value)
    if value is not None and type(value) is not int:
        raise ValueError(f"{value!r} is not a time. Write a date, or a whole number if the data's times are.")
    return value


class BacktestSettings(Settings):
    start: Annotated[str | int | None, BeforeValidator(_moment)] = None
    end: Annotated[str | int | None, BeforeValidator(_moment)] = None
    stride: Span | None = None
    refit: Span | None = None
    gates: Gates = {}


class Spec(Settings):
    data: Schema = Field(alias="schema")
    """Under another name here, since pydantic keeps `schema` for itself."""
    horizon: Span
    gap: int = Field(0, ge=0, le=1_000_000)
    every: Span | None = None
    at: str | None = None
    quantiles: list[Annotated[float, Field(gt=0, lt=1)]] = Field([0.1, 0.5, 0.9], max_length=199)
    hierarchy: ChainsSetting = []
    formula: str | None = None
    models: dict[Name, Annotated[SerializeAsAny[Model], BeforeValidator(_by_kind(MODELS, DEFAULT_MODEL))]] = {}
    stack: list[Annotated[SerializeAsAny[Layer], BeforeValidator(_by_kind(LAYERS, None))]] = []
    calibrate: bool = True
    warmup: Span | None = None
    backtest: BacktestSettings = Field(default_factory=BacktestSettings)

    _document: Document = PrivateAttr(default_factory=Document)

    @property
    def document(self) -> Document:
        return self._document

    @property
    def at_clock(self) -> int | None:
        """`at` in microseconds since midnight."""
        clock = None if self.at is None else time.fromisoformat(self.at)
        return None if clock is None else ((clock.hour * 60 + clock.minute) * 60 + clock.second) * 10**6

    def to_dict(self) -> dict[str, Any]:
        """As JSON values, with every default spelt out."""
        return self.model_dump(mode="json", by_alias=True)

    @field_validator("quantiles")
    @classmethod
    def _ascending(cls, levels: list[float]) -> list[float]:
        if any(low >= high for low, high in pairwise(levels)):
            raise ValueError(f"must ascend, each level once. Write {sorted(set(levels))}.")
        return levels

    @field_validator("at")
    @classmethod
    def _clock_time(cls, text: str | None) -> str | None:
        try:
            return text if text is None else time.fromisoformat(text.zfill(5)).isoformat()
        except ValueError:
            raise ValueError(f"'{text}' is not a time of day. Write it as 09:30.") from None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.formula is not None and self.models:
            raise SettingError("cannot stand beside models. Move it there, as name: {formula: ...}.", "formula")
        if self.formula is None and not self.models:
            raise SettingError(f"there is no model. Add a line such as formula: {self.data.target_name} ~ l(trend).")
        if len(self.models) + len(self.stack) > MAX_ENTRIES:
            raise SettingError(f"a spec has at most {MAX_ENTRIES} models and layers. Remove some.", "models")
        if self.at is not None and self.every is None:
            raise SettingError("needs every. Add every: 1d to forecast once a day at that time.", "at")
        check_hierarchy(self.hierarchy, self.data)
        check_order(self.stack)
        return self
