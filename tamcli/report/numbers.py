"""Numbers and times as people read them."""

from collections.abc import Iterable
from datetime import date, datetime
from math import floor, isfinite, log10

UNDEFINED = "-"


def numbers(values: Iterable[float | None], *, signed: bool = False, like: Iterable[float | None] = ()) -> list[str]:
    """A column with the same decimals throughout, so that it lines up: those that suit it, or else suit `like`."""
    values = [value if value is not None and isfinite(value) else None for value in values]
    sizes = sorted(abs(value) for value in list(like) or values if value and isfinite(value))
    typical = sizes[(len(sizes) - 1) // 2] if sizes else 100
    decimals = max(0, 2 - floor(log10(typical)))
    compact = bool(sizes) and (decimals > 6 or sizes[-1] >= 1e8)
    style = ("+" if signed else "") + ("z.2e" if compact else f"z,.{decimals}f")
    return [UNDEFINED if value is None else format(value, style) for value in values]


def number(value: float | None) -> str:
    return numbers([value])[0]


def percent(share: float | None, *, signed: bool = False) -> str:
    if share is None or not isfinite(share):
        return UNDEFINED
    style = "z.1f" if abs(share) < 10 else ",.0f" if abs(share) < 1000 else ".0e"
    return f"{100 * share:{'+' if signed else ''}{style}}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('series') else 's'}"


def moment(time: date | int) -> str:
    """A time on the local clock, no more precise than it needs to be."""
    if isinstance(time, datetime):
        return time.replace(tzinfo=None).isoformat(" ", "seconds" if time.second else "minutes")
    return str(time)
