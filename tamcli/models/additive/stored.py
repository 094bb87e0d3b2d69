"""What the model file keeps of a fit."""

from collections.abc import Sequence

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.models.additive.design import Design
from tamcli.models.additive.reweighting import Fit

DETAIL_VALUES = 300_000
"""Entries of Gram matrices kept for `tam explain`. Cells beyond that have coefficients, but no standard errors."""


def detailed_cells(design: Design) -> int:
    """How many cells' Gram matrices may be kept: one at least, unless even that is large."""
    triangle = (design.width + 1) * (design.width + 2) // 2
    return max(DETAIL_VALUES // triangle, int(triangle < 4 * DETAIL_VALUES))


def cell_arrays(design: Design, fits: Sequence[Fit], ids: Array, ranges: Sequence[Array], keep: Array) -> Arrays:
    """Each array has a row for each cell or, under `detail/`, for each kept cell."""
    fit, solution = fits[0], fits[0].solution
    edges = [0, *(columns.start for columns in design.columns)]
    return {
        "cells": ids,
        "low": ranges[0],
        "high": ranges[1],
        "coefficients": np.stack([one.solution.coefficients for one in fits], axis=1),
        "variance": solution.variance,
        "centres": np.add.reduceat(fit.means * solution.coefficients, edges, axis=1)[:, 1:],
        "detail/cells": ids[keep],
        "detail/gram": fit.kept[:, np.tri(design.width + 1, dtype=bool)],
        "detail/strength": solution.strength[keep],
        "detail/counts": solution.counts[keep],
        "detail/inflation": solution.inflation[keep],
    }
