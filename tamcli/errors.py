"""The errors that users see. Each says where, what was found, and what to do."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


class TamError(Exception):
    """Bad usage, spec or data, as opposed to a bug of ours."""


class UsageError(TamError):
    """An option, a path or an environment that cannot work."""


class SpecError(TamError):
    """A spec that cannot be read, or that contradicts itself."""


class LeakageError(SpecError):
    """Something would be read before it is known."""


class CheckFailed(TamError):
    """A run that was sound, but did not meet a condition that the user set."""


class ModelFileError(TamError):
    """A model file that is damaged, foreign or too new."""


@dataclass(frozen=True)
class Problem:
    """One finding about the data. `code` is stable, for programs; `samples` are a few offending rows, as text."""

    code: str
    message: str
    count: int = 1
    samples: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([self.message, *(f"  {sample}" for sample in self.samples)])


class DataError(TamError):
    """Data that breaks the schema's contract, with every problem found."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists the first few."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}." if names else ""
