"""The columns that tell apart rows with the same time."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import polars as pl

from tamcli.data.reading.names import locate
from tamcli.data.reading.preview import preview
from tamcli.data.reading.source import Source
from tamcli.data.schema import Schema
from tamcli.errors import Problem

MAX_KEYS = 4
MAX_CANDIDATES = 12


def suggest_keys(problems: Sequence[Problem], schema: Schema, data: Source) -> list[Problem]:
    """The same problems, naming the columns that would tell duplicate rows apart. Only then are all columns read."""
    if not any(problem.code == "duplicates" for problem in problems):
        return list(problems)
    frame = preview(data, schema)
    identity, targets = (
        [frame.columns[i] for i in locate(names, frame.columns).values()]
        for names in ([*schema.time, *schema.series], schema.target)
    )
    if not (keys := telling_columns(frame, identity, targets)):
        return list(problems)
    hint = f" {' with '.join(map(repr, keys))} tells them apart."
    return [replace(one, message=one.message + hint) if one.code == "duplicates" else one for one in problems]


def telling_columns(frame: pl.DataFrame, identity: Sequence[str], excluded: Sequence[str]) -> list[str]:
    """The fewest columns that, beside `identity`, leave next to no two rows alike; none if there are none.

    A few repeats are a fault in the data and not more series, and a column of measurements would tell any rows apart,
    so a key must be text or whole numbers, and must repeat from one time to the next.
    """
    hashes = {column.name: column.hash(i) for i, column in enumerate(frame)}

    def count(names: Sequence[str]) -> int:
        total = hashes[names[0]]
        for name in names[1:]:
            total = total ^ hashes[name]
        return total.n_unique()

    times = count(identity)
    if times > 0.9 * frame.height:
        return []
    candidates = [
        column
        for column in frame
        if column.name not in (*identity, *excluded)
        and (column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean))
        and not column.has_nulls()
        and 1 < count([column.name]) <= frame.height / 2
    ]
    names = [column.name for column in sorted(candidates, key=lambda column: column.dtype.is_integer())][
        :MAX_CANDIDATES
    ]
    found: list[tuple[int, int, tuple[str, ...]]] = []
    for size in range(1, MAX_KEYS + 1):
        for keys in combinations(names, size):
            if (distinct := count([*identity, *keys])) >= 0.98 * frame.height:
                found.append((-distinct, count(keys), keys))
        # Keys that fill their grid well need no further look; sparse ones may be measurements in disguise.
        if found and min(series for _, series, _ in found) * times < 3 * frame.height:
            break
    return list(min(found, key=lambda option: (option[1], option[0], len(option[2])))[2]) if found else []
