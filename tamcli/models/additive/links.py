"""From η back to the target's units, under a transform or a family."""

from collections.abc import Callable

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.data.panel import Panel
from tamcli.formula.history import Last
from tamcli.formula.rows import Rows
from tamcli.formula.transforms import TRANSFORMS
from tamcli.formula.variables import Source
from tamcli.models.additive.families import FAMILIES
from tamcli.models.additive.method import Method
from tamcli.models.additive.sample import Sample

LEAST_HEADROOM = np.log(3)

Inverse = Callable[[Array], Array]


def inverse_of(target: Source, method: Method, variance: Array) -> Inverse | None:
    """None if η is the forecast already. A mean is corrected for the transform's bias; a quantile has none."""
    if method.family in FAMILIES:
        return FAMILIES[method.family].mean
    if not target.transforms:
        return None
    return lambda eta: TRANSFORMS[target.transforms[0]].mean(eta, variance * (method.loss != "pinball"))


def in_target_units(terms: Array, inverse: Inverse, eta: Array, held: Array) -> Array:
    """The change that the (effects, n) terms make together, shared among them in proportion."""
    total = terms.sum(0)
    step = np.where(abs(total) < 1e-7, 1e-7, total)
    return terms * (inverse(held) - inverse(eta - step)) / step


def ceilings(target: Source, method: Method, sample: Sample, centre: Array) -> Arrays:
    """Where the forecast is exp(η), a line followed too far is absurd. So each cell keeps its largest η in training,
    and how far above that it may go: half the range."""
    if method.family not in ("poisson", "gamma") and not set(target.transforms) - {"sqrt"}:
        return {}
    low, high = (_eta(method, sample.cells.reduce(end, sample.target) + centre) for end in (np.minimum, np.maximum))
    return {"top": high, "headroom": np.maximum((high - low) / 2, LEAST_HEADROOM)}


def over_ceiling(
    target: Source, method: Method, learnt: Arrays, cell: Array, eta: Array, panel: Panel, rows: Rows, order: Array
) -> Array | None:
    """How far each η of `rows[order]` is too high; None if none is. The ceiling rises with the newest target."""
    if "top" not in learnt or (eta <= learnt["top"][cell] + learnt["headroom"][cell]).all():
        return None
    top = np.fmax(learnt["top"][cell], _eta(method, Last(target).read(panel, rows[order])))
    return np.maximum(eta - top - learnt["headroom"][cell], 0)


def _eta(method: Method, target: Array) -> Array:
    if method.family == "gaussian":
        return target
    return np.log(np.maximum(target, 0.5 if method.family == "poisson" else 1e-300))
