"""Conditions that a scheduled run can set on its forecast."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from tamcli.data.duration import DAY, Duration
from tamcli.data.grid import Grid
from tamcli.errors import CheckFailed, UsageError


def check_age(grid: Grid, origin: int, max_age: str) -> None:
    """Age counts from the end of the origin's step, so yesterday's daily value is hours old, not days."""
    try:
        limit = Duration.parse(max_age)
    except ValueError as error:
        raise UsageError(f"--max-age: {error}") from None
    if grid.is_integer:
        raise UsageError("--max-age needs dates, and the data's times are integers. Leave it out.")
    now = datetime.now(UTC) if grid.zone else datetime.now().replace(tzinfo=UTC)
    closes_its_month = grid.frequency.months and grid.day >= 28
    ended = grid.instants(np.array([origin]))[0] + DAY if closes_its_month else grid.instants(np.array([origin + 1]))[0]
    age = now.timestamp() * 1e6 - ended
    if age > (limit.microseconds or limit.count * grid.frequency.microseconds):
        old = f"{age / DAY:,.1f} days" if age > 2 * DAY else f"{24 * age / DAY:.1f} hours"
        raise CheckFailed(
            f"The data is stale: its origin, {grid.label(origin)}, is {old} old, and --max-age is {limit}. "
            "Check the feed."
        )


def check_strict(statuses: dict[str, int], ended: list[str]) -> None:
    faults = [f"{count:,} rows are {status}" for status, count in statuses.items() if status != "ok"]
    faults += [f"series have ended ({'; '.join(ended[:5])})"] if ended else []
    if faults:
        raise CheckFailed(f"--strict allows no fallback, but {', and '.join(faults)}. Run without it to see the rows.")


def count_statuses(frame: pl.DataFrame) -> dict[str, int]:
    return dict(sorted(frame.get_column("status").value_counts().rows()))
