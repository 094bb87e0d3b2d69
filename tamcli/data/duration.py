"""Lengths of time as a spec writes them: 48 (steps), 30m, 1d, 1bd, 1w, 1mo, 1q, 1y."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

DAY = 86_400_000_000
"""Microseconds, the unit of every clock here."""

MICROSECONDS = {"ms": 1000, "s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6, "d": DAY, "w": 7 * DAY}
MONTHS = {"mo": 1, "q": 3, "y": 12}
PATTERN = r"([1-9][0-9]{0,8})(ms|s|mo|m|h|d|bd|w|q|y|)"


@dataclass(frozen=True)
class Duration:
    count: int
    unit: str = ""
    """Empty for a plain number of steps."""

    @classmethod
    def parse(cls, value: Any) -> "Duration":
        match = re.fullmatch(PATTERN, str(value))
        if not match:
            raise ValueError(
                f"'{value}' is not a length of time. Write a whole number of steps, from 1, "
                "or a duration such as 30m, 1h, 1d, 1bd, 1w, 1mo, 1q or 1y."
            )
        return cls(int(match[1]), match[2])

    @property
    def months(self) -> int:
        """0 unless the unit is a month or longer."""
        return self.count * MONTHS.get(self.unit, 0)

    @property
    def microseconds(self) -> float:
        """The average length on the calendar; 0 for plain steps."""
        if self.unit == "bd":
            return self.count * DAY * 7 / 5
        return self.months * DAY * 365.25 / 12 or self.count * MICROSECONDS.get(self.unit, 0)

    @property
    def follows_clock(self) -> bool:
        """Whether it counts local days or months, and so has no fixed number of hours."""
        return self.unit in ("d", "w", *MONTHS)

    def in_steps(self, frequency: "Duration") -> float:
        """The average number of steps of `frequency` that it spans."""
        if not self.unit:
            return self.count
        if not frequency.unit:
            raise ValueError(f"the times are plain integers, so {self} has no meaning. Write a number of steps.")
        steps = self.microseconds / frequency.microseconds
        by_calendar = bool(self.months) != bool(frequency.months) or "bd" in (self.unit, frequency.unit)
        if steps < 0.5 or (abs(steps - round(steps)) > 1e-9 and not by_calendar):
            raise ValueError(f"{self} is not a whole number of steps of {frequency}. Write a multiple of {frequency}.")
        return steps if by_calendar else round(steps)

    def __str__(self) -> str:
        return f"{self.count}{self.unit}"


Span = Annotated[
    Duration,
    PlainValidator(Duration.parse),
    PlainSerializer(lambda span: str(span) if span.unit else span.count),
    WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 1}, {"type": "string", "pattern": f"^{PATTERN}$"}]}),
]
"""A Duration as a field of a spec."""
