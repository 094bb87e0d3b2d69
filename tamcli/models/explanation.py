"""What a model tells `tam explain` of itself."""

from dataclasses import dataclass, field

import polars as pl

from tamcli.data.panel import Panel
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows

_WHOSE = {"series": pl.Int64, "group": pl.String, "effect": pl.String}
TERMS = pl.Schema(_WHOSE | dict.fromkeys(["share", "edf", "penalty", "value"], pl.Float64))
"""A row for each effect, input or parameter. `series` is an id, null for what all share; `share` is of the variance
or of the model's attention; `value` is a parameter's own."""
CURVES = pl.Schema(
    _WHOSE
    | {"x": pl.Float64, "level": pl.String, "x2": pl.Float64, "level2": pl.String}
    | dict.fromkeys(["value", "se"], pl.Float64)
)
"""A row for each point of an effect's curve, at a number `x` or a category's `level`; a surface has a second axis."""


@dataclass(frozen=True)
class Inquiry:
    job: Job
    levels: dict[str, list[str]]
    """For each categorical input, the text of each code."""
    panel: Panel | None = None
    rows: Rows | None = None
    """Recent rows of the Panel, where data was given, for a model that can only be explained by what it does."""
    brief: bool = False
    """Whether a few series will do, as for a backtest's report."""


@dataclass(frozen=True)
class Explanation:
    """Either frame may leave out columns, which are then null."""

    terms: pl.DataFrame = field(default_factory=TERMS.to_frame)
    curves: pl.DataFrame = field(default_factory=CURVES.to_frame)
    notes: tuple[str, ...] = ()
    """Sentences on how to read them."""
