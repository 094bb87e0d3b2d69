"""The rows of all the blocks, which are read only as they are asked for."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import polars as pl

from tamcli.evaluation.names import series_label
from tamcli.evaluation.part import Part
from tamcli.evaluation.trial import Setup, Trial
from tamcli.runtime.store import Memory, Store


class Rows:
    """Series are numbered on from one part to the next."""

    def __init__(self, trial: Setup, parts: Sequence[Part], store: Store | None = None) -> None:
        self.trial, self._store = trial, store
        self.parts = [part for part in parts if part.count] or list(parts[:1])
        self.firsts = [0, *accumulate(part.series.height for part in self.parts[:-1])]
        """The number of each part's first series."""
        self.models = list(self.parts[0].frames)
        self.count = sum(part.count for part in self.parts)
        """The rows of one model, scored or not."""
        self.series = self._joined([part.series.lazy() for part in self.parts]).collect()
        """`series` (a number) and the numbered keys, one row for each series."""
        self.sums = self._joined([part.sums.lazy() for part in self.parts]).collect()
        self.time_type = self.frame(trial.final).collect_schema()["time"]

    @classmethod
    def of(cls, trial: Trial) -> "Rows":
        return cls(trial, [Part.of(trial, Memory())])

    def shown(self, *models: str) -> pl.LazyFrame:
        """These models' rows as the user sees them."""
        return pl.concat((part.shown[model] for model in models for part in self.parts), parallel=False)

    def frame(self, model: str) -> pl.LazyFrame:
        """As in a Part."""
        return self._joined([part.frames[model] for part in self.parts])

    def scored(self, model: str) -> pl.LazyFrame:
        """The rows of `frame` that have an actual."""
        return self.frame(model).drop_nulls("actual")

    def some(self, model: str, series: Sequence[int]) -> pl.DataFrame:
        """The rows of `frame` for a few series."""
        return pl.concat(
            _renumbered(part.frames[model].filter(pl.col("series").is_in(own)), first).collect()
            for part, first, own in self.holding(series)
        )

    def holding(self, series: Sequence[int]) -> Iterator[tuple[Part, int, list[int]]]:
        """The parts that have any of the series, each with its first's number and its own numbers for them."""
        for part, first in zip(self.parts, self.firsts, strict=True):
            if own := [number - first for number in series if 0 <= number - first < part.series.height]:
                yield part, first, own

    def label(self, series: int) -> str:
        return series_label(self.series.row(series)[1:]) or self.trial.target

    def _joined(self, frames: list[pl.LazyFrame]) -> pl.LazyFrame:
        return pl.concat(map(_renumbered, frames, self.firsts), parallel=False)


def _renumbered(frame: pl.LazyFrame, first: int) -> pl.LazyFrame:
    return frame.with_columns(pl.col("series") + first) if first else frame
