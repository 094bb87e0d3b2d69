"""What a model or a layer says about some rows."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.panel import Panel

MIN_HISTORY = 5
"""Fewer targets than this are too few to learn from."""


class Status(IntEnum):
    """Why a forecast is not the model's ordinary one. Where several hold, the highest is shown."""

    OK = 0
    NEW_LEVEL = 1
    MISSING_INPUT = 2
    SHORT_HISTORY = 3
    CONSTANT_HISTORY = 4
    OUTSIDE_TRANSFORM = 5
    NEW_SERIES = 6

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


def series_status(panel: Panel) -> Array:
    """(S,) whether each series' own history is too short or too constant to learn from."""
    low, high = (panel.reduce(extreme, panel.target, np.nan) for extreme in (np.fmin, np.fmax))
    short = panel.reduce(np.add, ~np.isnan(panel.target), 0) < MIN_HISTORY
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
