"""What every network's training can be told."""

import math
from typing import Annotated

from pydantic import Field, field_validator

from tamcli.data.duration import Duration, Span
from tamcli.settings import Settings

Count = Annotated[int, Field(ge=1, le=10_000_000)]
Width = Annotated[int, Field(ge=1, le=4096)]
Rate = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(ge=0, lt=1)]


class Training(Settings):
    """Training stops at `batches` updates or `epochs` passes over the rows, whichever is less."""

    batches: Count
    epochs: Count
    batch_size: Count
    lr: Rate
    weight_decay: Share = 0.05
    clip: Annotated[float, Field(gt=0)] = 1.0
    """The largest norm of a gradient."""
    validation: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    """The latest share of the rows, held out to decide when to stop. 0 never stops early."""
    patience: Count = 4
    budget: Span | None = None
    """The longest that one fit may train. A fit that it cuts short is not repeatable."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 42

    @property
    def seconds(self) -> float:
        return self.budget.microseconds / 1e6 if self.budget else math.inf

    @field_validator("budget")
    @classmethod
    def _is_a_time(cls, budget: Duration | None) -> Duration | None:
        if budget and budget.unit not in ("ms", "s", "m", "h"):
            raise ValueError(f"{budget} is not a time to train for. Write one such as 30s, 5m or 1h.")
        return budget
