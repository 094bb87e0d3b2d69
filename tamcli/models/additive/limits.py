"""What is refused before fitting: a formula too large for memory, and a target outside its domain."""

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.panel import Panel
from tamcli.errors import DataError, Problem, SpecError
from tamcli.formula.transforms import TRANSFORMS
from tamcli.formula.variables import Source
from tamcli.models.additive.design import Design
from tamcli.models.additive.families import FAMILIES
from tamcli.models.forecast import Status, series_status

MAX_GRAM_BYTES = 2**30
"""For the Gram matrices of one series. Choosing penalties and solving take a few times as much."""


def refuse_if_too_large(design: Design, groups: int) -> None:
    size = 8 * max(groups, 4) * design.width**2
    if size > MAX_GRAM_BYTES and design.widths:
        width, widest = max(zip(design.widths, design.formula.names, strict=True))
        each = f" in each of {groups:,} groups" if groups > 1 else ""
        raise SpecError(
            f"The formula has {design.width:,} columns{each}, which needs "
            f"{size / 2**30:,.1f} GiB; the limit is {MAX_GRAM_BYTES / 2**30:g} GiB. "
            f"Shrink {widest}, which has {width:,} columns{', or use fewer groups' if groups > 1 else ''}."
        )


def fitting_status(target: Source, family: str, panel: Panel, refuses: bool = True) -> Array:
    """(S,) why a series is not fitted, if it isn't. It `refuses` a Panel that lies mostly outside the domain."""
    status = series_status(panel)
    if family == "gaussian" and not target.transforms:
        return status
    ends = panel.target_extremes
    if target.transforms:
        transform = TRANSFORMS[target.transforms[0]]
        allowed, needs = ~np.isnan(transform(ends)), f"{target} needs a target {transform.domain}"
        fix = f"Use {'log1p' if (~(ends <= -1)).all() else 'asinh'} or no transform."
    else:
        allowed, needs = FAMILIES[family].allows(ends), f"The {family} family needs a target {FAMILIES[family].domain}"
        fix = f"Use family: {'poisson' if (~(ends < 0)).all() else 'gaussian'}."
    faulty, sound = ~allowed & ~np.isnan(ends), status == Status.OK
    outside = faulty.any(0)
    if refuses and (outside & sound).sum() > sound.sum() / 2:
        series = int(np.flatnonzero(outside)[0])
        message = f"{needs}, but {panel.name(series)} reaches {ends[faulty[:, series], series][0]:g}. {fix}"
        raise DataError(Problem("transform", message, int(outside.sum())))
    status[outside & (status != Status.CONSTANT_HISTORY)] = Status.OUTSIDE_TRANSFORM
    return status
