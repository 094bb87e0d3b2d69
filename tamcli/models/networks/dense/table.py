"""Rows as the float32 table that a dense network reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array, Arrays, distinct, lookup
from tamcli.formula.variables import Variable
from tamcli.models.networks.dense.features import Feature, Reader
from tamcli.models.networks.inputs import mean_and_spread, series_scalings

_COMMONEST_LEVELS = 32
_LARGEST_TARGET, _LARGEST_OTHER = 30.0, 6.0
_OTHERS_SIZE = 0.4
"""Other inputs start smaller than the target's history, so the network leans on them only as far as they earn it."""


@dataclass(frozen=True)
class Table:
    automatic: Sequence[Variable]
    """The declared inputs, each of which becomes several features."""
    written: Sequence[Variable]
    """The spec's own variables, each of which is one."""
    summaries: bool
    lookback: int

    @property
    def variables(self) -> list[Variable]:
        return [*self.automatic, *self.written]

    def learn(self, reader: Reader, series_count: int) -> tuple[Array, Arrays]:
        """The training table, and the levels, ranges and choice of columns that `build` needs to make another."""
        panel, learnt = reader.panel, {"series": np.array(series_count)}
        for number, variable in enumerate(self.variables):
            if reader.job.scope.is_category(variable):
                values = variable.read(panel, reader.rows)
                learnt[f"seen{number}"] = seen = distinct(values)
                counts = np.bincount(lookup(seen, values) + 1, minlength=len(seen) + 1)[1:]
                learnt[f"levels{number}"] = np.sort(seen[np.argsort(-counts, kind="stable")[:_COMMONEST_LEVELS]])
            elif number < len(self.automatic) and variable.sources:
                learnt[f"spread{number}"] = series_scalings(panel, variable.sources[0], series_count)[:, 1]
        span = panel.lengths.max() * panel.grid.frequency.microseconds
        columns, kept, scalings = [], [], []
        for feature in self._features(reader, learnt):
            # A sample is enough for a range, but a rare flag must not be missed.
            mean, spread = mean_and_spread(feature.values[::7].astype(np.float32))
            if not spread:
                mean, spread = mean_and_spread(feature.values.astype(np.float32))
            kept.append(spread > 0 and feature.needs <= span)
            if kept[-1]:
                scalings.append((mean, spread))
                columns.append((feature.name, _column(feature, mean, spread)))
        learnt |= {"kept": np.array(kept), "scalings": np.array(scalings).reshape(-1, 2)}
        learnt["names"] = np.array([name for name, _ in columns], str)
        return _joined([column for _, column in columns], len(reader.rows)), learnt

    def build(self, reader: Reader, learnt: Arrays) -> Array:
        features = (f for f, kept in zip(self._features(reader, learnt), learnt["kept"], strict=True) if kept)
        columns = [_column(feature, *scaling) for feature, scaling in zip(features, learnt["scalings"], strict=True)]
        return _joined(columns, len(reader.rows))

    def _features(self, reader: Reader, learnt: Arrays) -> Iterator[Feature]:
        yield from reader.window(self.lookback)
        yield from reader.step()
        if self.summaries:
            yield from reader.history()
            yield from reader.calendar()
            yield from reader.identity(int(learnt["series"]))
        for number, variable in enumerate(self.variables):
            if f"levels{number}" in learnt:
                values = variable.read(reader.panel, reader.rows)
                # NaN becomes each indicator's mean, so an unseen level gets the average effect.
                unseen = np.where(lookup(learnt[f"seen{number}"], values) < 0, np.nan, 0)
                yield from (Feature(str(variable), (values == level) + unseen) for level in learnt[f"levels{number}"])
            elif f"spread{number}" in learnt:
                spread = learnt[f"spread{number}"].take(reader.panel.ids, mode="clip")
                yield from reader.numeric_input(variable.sources[0], spread[reader.rows.series])
            else:
                yield reader.variable(variable)


def _column(feature: Feature, mean: float, spread: float) -> Array:
    if feature.is_target:
        column = np.arcsinh(feature.values.clip(-_LARGEST_TARGET, _LARGEST_TARGET).astype(np.float32))
    else:
        column = ((feature.values - mean) / spread).clip(-_LARGEST_OTHER, _LARGEST_OTHER).astype(np.float32)
        column *= _OTHERS_SIZE
    column[np.isnan(column)] = 0
    return column


def _joined(columns: list[Array], length: int) -> Array:
    """Side by side, after a column of zeros that keeps the table from being empty."""
    return np.ascontiguousarray(np.array([np.zeros(length, np.float32), *columns]).T)
