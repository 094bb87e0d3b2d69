"""What a backtest produced, before it is scored."""

from dataclasses import dataclass, field

import polars as pl

BASELINE = "seasonal_naive"
"""The model that every backtest adds, to measure skill against."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What holds for all the series."""

    final: str
    """The model or layer that is the spec's forecast."""
    keys: list[str]
    time: str
    target: str
    quantiles: list[float]
    periods: pl.DataFrame
    """`period` (training, warm-up, test), with its `first` and `last` time."""
    crossings: dict[str, int]
    """For each model, the rows whose quantiles crossed and were sorted."""
    skipped: int
    """Rows left out because a known-future input was missing."""
    provenance: dict[str, str]
    """Our version and the fingerprints of the spec and the data."""
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    """What models and layers tell of themselves. `effects` is as in `tam explain`, for one curve each; `weights` has
    layer, origin, name and weight (an expert's share or a coefficient, averaged over streams)."""


@dataclass(frozen=True, kw_only=True)
class Trial(Setup):
    """With the rows of one block of series, which is all of them unless they are many."""

    rows: pl.DataFrame
    """The keys, `origin`, the time, `step`, `forecast`, each `q<level>`, `status`, `actual` (null if missing) and
    `model`, sorted by model in the spec's order, series, origin and time. Every model has the same rows; the quantiles
    of one that has none are null. In a hierarchy, an aggregate has null in the keys that it sums over."""
    scales: pl.DataFrame
    """The keys, then the scale: the mean absolute change over one season before the first origin; may be 0 or null.
    It is read as the last column, so that its name can differ from every key's."""
    history: pl.DataFrame
    """The keys, the time, the target and the inputs, on the grid, up to the last time that was forecast."""
