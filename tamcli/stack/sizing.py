"""What `conformal` measures an error from, and how large it expects that error to be."""

from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.stack.base import Reading
from tamcli.stack.quantiles import logistic, notable
from tamcli.stack.spread import learn_spread, spread
from tamcli.stack.volatility import ROOT_TO_MEAN, add_errors, excess, volatility
from tamcli.stack.walk import Walk, of_series

LARGEST_SCORE = 50.0
"""No error counts as more than this many expected ones, so a typo in the data is soon forgotten."""
CHANGE_WINDOW = 24
NOTABLE_EXCESS = 0.4
EXCESS_PRIOR = 12
"""In horizons of errors."""
VOLATILITY_SHARE = 0.25
"""How much of the series' volatility is added to the base's own interval, which may have no width at all."""


def learn_sizing(walk: Walk, read: Reading) -> Arrays:
    job, point = walk.job, read.forecast.point
    size = np.abs(walk.hindsight - point)
    learnt = learn_spread(walk, point, size)

    def typical(errors: Array, beside: Array, otherwise: float) -> Array:
        """The median series' ratio of the summed roots."""
        known = ~np.isnan(errors + beside)
        above, below = (np.bincount(walk.ids[known], np.sqrt(one[known])) for one in (ROOT_TO_MEAN * errors, beside))
        some = (above > 0) & (below > 0)
        return np.array(np.median(above[some] / below[some]) if some.any() else otherwise)

    change = _change(walk, np.ones(len(point), bool))
    per_width = typical(size, _width(read, np.array(job.quantiles)), 1)
    return learnt | {
        "half_lives": max(2 * job.reach, job.interval, 8) * np.array([1.0, 12.0]),
        "enough": np.array(4.0 + len(job.steps)),
        # A base that has been perfect so far would otherwise make its first error infinitely surprising.
        "floor": walk.movement / 200,
        "error_per_change": typical(size / spread(learnt, walk, point), change, np.mean(job.steps) ** 0.25) ** 2,
        "usual_root": per_width / np.sqrt(1 + VOLATILITY_SHARE * per_width**2),
    }


@dataclass(frozen=True)
class Sizing:
    """Its share of a scan. A row's `anchors` are its point, or the base's quantiles; `scale` is its expected error."""

    learnt: Arrays
    state: Arrays

    def fields(self, walk: Walk, read: Reading) -> tuple[Arrays, Arrays]:
        """Those that are kept until the truth comes, and those that are passing."""
        learnt, base, count = self.learnt, read.forecast, len(walk.rows)
        change = _change(walk, self.state["seen"][walk.ids] < learnt["enough"])
        kept = {
            "point": base.point,
            "anchors": base.point[:, None] if base.quantiles is None else base.quantiles.copy(),
            "spread": spread(learnt, walk, base.point),
            "expected": np.zeros(count),
            "scale": np.empty(count),
        }
        passing = {
            "floor": of_series(learnt["floor"], walk.ids),
            "guess": np.where(np.isnan(change), np.abs(base.point) / 4, learnt["error_per_change"] * change),
        }
        return kept, passing | ({"width": _width(read, learnt["levels"])} if kept["anchors"].shape[1] > 1 else {})

    def issue(self, rows: Arrays) -> None:
        learnt, series, scale = self.learnt, rows["series"], rows["scale"]
        usual = volatility(self.state, series, rows["guess"], learnt["enough"])
        np.multiply(rows["spread"], np.maximum(usual, rows["floor"]), out=scale)
        if "width" not in rows:
            return
        # The base's intervals already follow the data, so they are stretched only when they are plainly off.
        off = excess(self.state, series, learnt["usual_root"], EXCESS_PRIOR * learnt["enough"])
        stretch = (1 + notable(off, NOTABLE_EXCESS)) ** 2
        point, own = rows["point"][:, None], ~np.isnan(rows["width"])
        made_up = np.outer(scale, logistic(learnt["levels"]))
        rows["anchors"][:] = point + np.where(own[:, None], (rows["anchors"] - point) * stretch[:, None], made_up)
        rows["expected"][:] = np.where(own, rows["width"] + VOLATILITY_SHARE * scale, scale)
        scale[:] = np.where(own, rows["expected"] * stretch, scale)

    def learn(self, rows: Arrays) -> None:
        size = np.abs(rows["truth"] - rows["point"])
        np.minimum(size, LARGEST_SCORE * rows["scale"], out=size, where=rows["scale"] > 0)
        size, expected = size / rows["spread"], rows["expected"] / rows["spread"]
        add_errors(self.state, rows["series"], rows["time"], size, expected, self.learnt["half_lives"])


def _width(read: Reading, levels: Array) -> Array:
    """(n,) the mean absolute error that the base's own quantiles imply; NaN where it has no interval."""
    quantiles = read.forecast.quantiles
    if quantiles is None or len(levels) < 2:
        return np.full(len(read.forecast.point), np.nan)
    low = np.abs(levels[:-1] - 0.1).argmin()
    high = low + 1 + np.abs(levels[low + 1 :] - 0.9).argmin()
    width = np.abs(quantiles[:, high] - quantiles[:, low]) / (logistic(levels[high]) - logistic(levels[low]))
    return np.where(read.asleep, np.nan, width)


def _change(walk: Walk, wanted: Array) -> Array:
    """The target's recent movement, from which a series with few errors yet guesses their size."""
    return walk.change(CHANGE_WINDOW, wanted)
