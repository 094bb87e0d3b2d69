"""The schema keys that say how a file is spelt."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, field_validator

from tamcli.errors import did_you_mean
from tamcli.settings import Settings

DATE_ORDERS = ("day-first", "month-first", "year-first")
NUMBERED_TIMES = ("steps", "excel", "unix", "unix-ms")


class FileOptions(Settings):
    missing: Annotated[list[str | float], BeforeValidator(lambda one: one if isinstance(one, list) else [one])] = []
    time_format: str | None = None
    decimal: Literal[".", ","] | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    @field_validator("time_format")
    @classmethod
    def _pattern_or_keyword(cls, spelling: str | None) -> str | None:
        keywords = (*DATE_ORDERS, *NUMBERED_TIMES)
        if spelling is not None and "%" not in spelling and spelling not in keywords:
            hint = did_you_mean(spelling, keywords)
            raise ValueError(f"'{spelling}' is neither a pattern such as '%d/%m/%Y %H:%M' nor a keyword. {hint}")
        return spelling

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n\0'):
            raise ValueError('a separator is one ASCII character, such as ";" or "\\t" (in double quotes).')
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode("utf-8" if encoding is None else encoding)
        except (LookupError, ValueError):
            raise ValueError(f"'{encoding}' is not a text encoding. Try utf-8, utf-16 or windows-1252.") from None
        return encoding
