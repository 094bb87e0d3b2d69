"""Which column is which, from the data's properties and what the user has said."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from tamcli.data.reading.names import locate
from tamcli.data.telling import telling_columns
from tamcli.errors import UsageError, did_you_mean

Names = str | Sequence[str] | None
"""Column names, in a list or joined by commas."""
Ask = Callable[[str, Sequence[str]], str]
"""Puts a question to the user, with the likely answers."""

MAX_STATICS = 8


@dataclass(frozen=True)
class Roles:
    time: list[str]
    target: list[str]
    series: list[str]
    inputs: dict[str, str]
    """Each declared column's kind."""
    unused: list[str]


def discover(frame: pl.DataFrame, given: dict[str, Names], ask: Ask | None) -> Roles:
    """`given` has the keys time, target, series and the three kinds of input."""
    named = {role: _resolved(frame, role, names) for role, names in given.items()}

    def free() -> list[pl.Series]:
        taken = {name for names in named.values() for name in names}
        return [column for column in frame if column.name not in taken and column.count()]

    def settle(role: str, guess: list[str], question: str, choices: list[str]) -> None:
        if not guess and ask is None:
            listed = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
            raise UsageError(f"{question} Say so with --{role}{f': one of {listed}' if choices else ''}.")
        named[role] = guess or _resolved(frame, role, ask(question, choices) if ask else None)

    if not named["time"]:
        dated = [column.name for column in free() if column.dtype.is_temporal()]
        settle("time", _time_columns(free()), "Which column holds the time?", dated or [c.name for c in free()])
    if not named["series"]:
        excluded = [name for role, names in named.items() if role != "static" for name in names]
        named["series"] = telling_columns(frame, named["time"], excluded)
    statics = _constant_within(frame, named["series"], free())
    if not named["target"]:
        numbers = [column.name for column in free() if column.dtype.is_numeric() and column.name not in statics]
        others = numbers or [column.name for column in free()]
        settle("target", others if len(others) == 1 else [], "Which column is to be forecast?", others)
    if not named["static"]:
        named["static"] = [name for name in statics if name not in named["target"]][:MAX_STATICS]
    inputs: dict[str, str] = {}
    for kind in ("known-future", "observed-past", "static"):
        for name in named[kind]:
            if inputs.setdefault(name, kind) != kind:
                raise UsageError(f"'{name}' is given as both --{inputs[name]} and --{kind}. Choose one.")
    unused = [column.name for column in free() if not column.dtype.is_temporal()]
    return Roles(named["time"], named["target"], named["series"], inputs, unused)


def split_names(names: Names) -> list[str]:
    """Every name that could be meant: a name may itself hold commas."""
    return [names, *names.split(",")] if isinstance(names, str) else list(names or ())


def _resolved(frame: pl.DataFrame, role: str, names: Names) -> list[str]:
    if isinstance(names, str):
        names = [names] if locate([names], frame.columns) else [name for name in names.split(",") if name.strip()]
    found = []
    for name in names or ():
        if name not in (position := locate([name], frame.columns)):
            raise UsageError(f"--{role}: the data has no column '{name}'. {did_you_mean(name, frame.columns)}")
        found.append(frame.columns[position[name]])
    return found


def _time_columns(columns: list[pl.Series]) -> list[str]:
    """A date with its time of day; or the first of dates that move together, such as an interval's two ends."""
    dates = [column for column in columns if column.dtype in (pl.Date, pl.Datetime) and column.n_unique() > 1]
    clocks = [column.name for column in columns if column.dtype == pl.Time]
    if not dates:
        # Perhaps dates that could be read in two ways, which the reader will then ask about.
        spelt = [
            c.name for c in columns if c.dtype == pl.String and c.str.contains(r"^\d{1,4}[-/.]\d{1,2}[-/.]\d").all()
        ]
        return [*spelt, *clocks[:1]] if len(spelt) == 1 else []
    finest = max(dates, key=lambda column: column.n_unique())
    stamps = [column.cast(pl.Datetime("us")).to_physical() for column in (finest, *dates)]
    if not all(stamp.gather(stamps[0].arg_sort()).drop_nulls().is_sorted() for stamp in stamps[1:]):
        return []
    return [finest.name, *(clocks[:1] if finest.dtype == pl.Date else [])]


def _constant_within(frame: pl.DataFrame, keys: list[str], columns: list[pl.Series]) -> list[str]:
    """Columns that differ between series, never within one, and that are not just another name for the series."""
    if not keys:
        return []
    series = frame.select(keys).hash_rows()
    count = series.n_unique()

    def is_static(column: pl.Series) -> bool:
        levels = column.n_unique()
        informs = 1 < levels <= (count if column.dtype.is_float() else count / 2)
        usable = not column.has_nulls() and not column.dtype.is_temporal()
        return informs and usable and (series ^ column.hash(1)).n_unique() == count

    return [column.name for column in columns if is_static(column)]
