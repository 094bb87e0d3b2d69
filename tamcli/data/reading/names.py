"""Column names, which people rarely type exactly as the file has them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from tamcli.errors import DataError, Problem, did_you_mean


def fold(name: str) -> str:
    """A name without its letter case, stray spaces and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def resolve(name: str, actual: Iterable[str]) -> str:
    """The actual column that `name` means; a DataError if there is none, or more than one."""
    header = list(actual)
    if name not in (found := locate([name], header)):
        raise DataError(missing_column(name, header))
    return header[found[name]]


def locate(names: Iterable[str], header: Sequence[str]) -> dict[str, int]:
    """The position of each name that the header has. An exact spelling wins, and a column serves one name only."""
    exact: dict[str, list[int]] = defaultdict(list)
    loose: dict[str, list[int]] = defaultdict(list)
    asked = dict.fromkeys(names)
    for position, column in enumerate(header):
        exact[column].append(position)
        if column not in asked:
            loose[fold(column)].append(position)
    matches = {name: exact.get(name) or loose.pop(fold(name), []) for name in asked}
    if twice := [_duplicate_column(name, found) for name, found in matches.items() if len(found) > 1]:
        raise DataError(*twice)
    return {name: found[0] for name, found in matches.items() if found}


def every_column(header: Sequence[str]) -> dict[str, int]:
    """The position of each stripped name. A name's repeats are numbered: `load`, `load_2`."""
    positions: dict[str, int] = {}
    for position, column in enumerate(header):
        name, repeat = column.strip(), 1
        while name in positions:
            repeat += 1
            name = f"{column.strip()}_{repeat}"
        positions[name] = position
    return positions


def missing_column(name: str, header: Iterable[str], file: str = "The data") -> Problem:
    return Problem("missing-column", f"{file} has no column '{name}'. {did_you_mean(name, header)}".strip())


def _duplicate_column(name: str, positions: list[int]) -> Problem:
    numbers = " and ".join(str(position + 1) for position in positions[:5])
    return Problem("duplicate-column", f"Columns {numbers} are all called '{name}'. Rename all but one.")
