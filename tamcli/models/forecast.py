"""What a model or a layer says about some rows."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.panel import Panel

MIN_HISTORY = 5
"""Fewer targets than this are too few to learn from."""


class Status(IntEnum):
    """Why a forecast is not an ordinary one. Where several hold, the highest is shown. Model files hold these."""

    OK = 0
    OUT_OF_RANGE = 10
    NEW_LEVEL = 20
    MISSING_INPUT = 30
    SHORT_HISTORY = 40
    CONSTANT_HISTORY = 50
    OUTSIDE_TRANSFORM = 60
    NEW_SERIES = 70

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


def series_status(panel: Panel) -> Array:
    """(S,) whether each series' own history is too short or too constant to learn from."""
    (low, high), short = panel.target_extremes, panel.target_counts < MIN_HISTORY
    return np.select([short, low == high], [Status.SHORT_HISTORY, Status.CONSTANT_HISTORY], Status.OK).astype(np.uint8)


def status_of(known: Array, ids: Array) -> Array:
    """Each id's entry in `known`; an id past its end is a new series."""
    return np.append(known, np.uint8(Status.NEW_SERIES))[np.minimum(ids, len(known))]


@dataclass(frozen=True)
class Forecast:
    point: Array
    """(n,). A model gives NaN where it cannot forecast, and the engine falls back on seasonal naive."""
    status: Array
    """(n,) uint8 values of Status."""
    quantiles: Array | None = None
    """(n, quantiles). The engine sorts them, and keeps them and the point within bounds."""
    parts: Array | None = None
    """(n, parts) centred terms, one for each of the entry's `part_names`; 0 where there is a fallback."""
    fallback: Array | None = None
    """(n,) set by the engine: where the point is seasonal naive's."""
    crossed: Array | None = None
    """(n,) set by the engine: where the quantiles had to be sorted."""
    weights: Array | None = None
    """(n, weights) a layer's expert shares or coefficients, one for each of its `weight_names`."""
