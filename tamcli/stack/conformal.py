"""`conformal`: quantiles from past errors, steered by adaptive conformal inference (Gibbs and Candès, 2021)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from tamcli.data.arrays import Array, Arrays
from tamcli.formula.scale import recent_change
from tamcli.models.forecast import Forecast
from tamcli.stack.base import Layer, Reading
from tamcli.stack.feedback import scan
from tamcli.stack.quantiles import sample_quantiles, tabulate, tabulated_quantiles
from tamcli.stack.volatility import add_errors, start_volatility, volatility
from tamcli.stack.walk import Walk

BORROWED = 50
"""How many of its own errors a step, or a series, needs before they count as much as everyone's."""
DEFAULT_WINDOW = 400
KEPT_SCORES = 2_000_000
"""With many series, the default window shrinks so that the state holds about this many errors."""


class Conformal(Layer):
    """A score is an error over the series' recent volatility and the step's usual share of it.

    Where the base has quantiles, each has its own scores, which correct it.
    """

    kind: Literal["conformal"] = "conformal"
    gamma: float = Field(0.01, ge=0, le=0.5)
    window: int | None = Field(None, ge=1, le=100_000)

    def fit(self, walk: Walk, reads: Sequence[Reading]) -> tuple[Arrays, Arrays, Forecast]:
        job, base = walk.job, reads[0].forecast
        steps, kinds = len(job.steps), _anchors(base).shape[1]
        truth = np.where(walk.teaches, walk.arrival(walk.ids, walk.rows.time)[1], np.nan)
        change = _change(walk, np.ones(len(walk.rows), bool))
        affordable = max(4, KEPT_SCORES // (walk.known_series * steps * kinds))
        learnt = _error_sizes(walk, np.abs(truth - base.point), change) | {
            "shape": np.array([steps, kinds, self.window or min(DEFAULT_WINDOW, affordable)]),
            "levels": np.array(job.quantiles),
            "half_lives": max(2 * job.reach, job.interval, 8) * np.array([1.0, 12.0]),
            "enough": np.array(4.0 + steps),
        }
        state = self.start(learnt, walk.known_series)
        scale = self._scan(learnt, state, walk, base, change)["scale"]
        scored = ~np.isnan(truth) & (scale > 0)
        step = walk.rows.step - job.steps[0]
        scores = (truth[scored, None] - _anchors(base)[scored]) / scale[scored, None]
        learnt["table"] = tabulate(scores, step[scored], steps, BORROWED)
        shared = tabulated_quantiles(learnt["table"], np.arange(steps), np.tile(job.quantiles, (steps, 1)))
        return learnt, state, replace(base, weights=None, quantiles=_anchors(base) + scale[:, None] * shared[step])

    def start(self, learnt: Arrays, count: int) -> Arrays:
        steps, kinds, window = learnt["shape"]
        return start_volatility(count) | {
            "scores": np.full((count, steps, kinds, window), np.nan, np.float32),
            "count": np.zeros((count, steps), np.int64),
            "level": np.tile(learnt["levels"], (count, steps, 1)),
        }

    def run(self, learnt: Arrays, state: Arrays, walk: Walk, reads: Sequence[Reading]) -> Forecast:
        base = reads[0].forecast
        change = _change(walk, state["seen"][walk.ids] < learnt["enough"])
        return replace(base, weights=None, quantiles=self._scan(learnt, state, walk, base, change)["quantiles"])

    def _scan(self, learnt: Arrays, state: Arrays, walk: Walk, base: Forecast, change: Array) -> Arrays:
        """Until there is a table to give quantiles from, it only gathers scores."""
        (steps, kinds, window), wanted, profile = learnt["shape"], learnt["levels"], learnt["profile"]
        scores, count = state["scores"].reshape(-1, kinds, window), state["count"].reshape(-1)
        level = state["level"].reshape(len(count), len(wanted))
        margin = np.minimum(wanted, 1 - wanted) / 100
        calibrating = "table" in learnt

        def issue(rows: Arrays) -> None:
            stream, step = rows["stream"], rows["stream"] % steps
            rows["scale"][:] = profile[step] * volatility(state, rows["series"], rows["guess"], learnt["enough"])
            if calibrating:
                held, levels = np.minimum(count[stream], window)[:, None], level[stream]
                ascending = np.sort(scores[stream, :, : max(1, held.max())])
                own = sample_quantiles(ascending, held[..., None], levels.reshape(len(held), kinds, -1))
                shared = tabulated_quantiles(learnt["table"], step, levels)
                score = shared + (own.reshape(shared.shape) - shared) * held / (held + BORROWED)
                rows["quantiles"][:] = rows["anchors"] + rows["scale"][:, None] * score

        def learn(rows: Arrays) -> None:
            size = np.abs(rows["truth"] - rows["point"]) / profile[rows["stream"] % steps]
            add_errors(state, rows["series"], rows["time"], size, learnt["half_lives"])
            if not (scaled := rows["scale"] > 0).all():
                rows = {name: values[scaled] for name, values in rows.items()}
            stream, truth = rows["stream"], rows["truth"][:, None]
            score = (truth - rows["anchors"]) / rows["scale"][:, None]
            scores[stream, :, count[stream] % window] = np.clip(score, -1e30, 1e30)
            count[stream] += 1
            if calibrating:
                moved = level[stream] + self.gamma * (wanted - (truth <= rows["quantiles"]))
                level[stream] = np.clip(moved, margin, 1 - margin)

        fields = {
            "stream": walk.ids * steps + walk.rows.step - walk.job.steps[0],
            "point": base.point,
            "anchors": _anchors(base),
            "guess": np.where(np.isnan(change), np.abs(base.point) / 4, learnt["error_per_change"] * change),
            "scale": np.empty(len(walk.rows)),
            "quantiles": np.empty((len(walk.rows), len(wanted) * calibrating)),
        }
        return scan(walk, state, fields, issue, learn)


def _anchors(base: Forecast) -> Array:
    """(n, 1 or Q) what errors are measured from."""
    return base.point[:, None] if base.quantiles is None else base.quantiles


def _change(walk: Walk, wanted: Array) -> Array:
    """The target's recent movement, from which a series with few errors yet guesses their size."""
    change = np.full(len(wanted), np.nan)
    if wanted.any():
        change[wanted] = recent_change(walk.job.scope.target, walk.panel, walk.rows[wanted], 24)
    return change


def _error_sizes(walk: Walk, size: Array, change: Array) -> Arrays:
    """How errors grow with the step, and how large they are beside the target's movement."""
    steps = walk.job.steps
    known = np.flatnonzero(~np.isnan(size))
    series, step, size, change = walk.ids[known], walk.rows.step[known] - steps[0], size[known], change[known]
    total = np.bincount(series, size, walk.known_series)
    relative = size * (np.bincount(series, minlength=len(total)) / np.where(total > 0, total, np.inf))[series]
    # Two errors' worth of a random walk's growth stands in for steps that have none.
    random_walk = np.sqrt(steps) / np.sqrt(steps).mean()
    counts = np.bincount(step, total[series] > 0, len(steps))
    profile = (np.bincount(step, relative, len(steps)) + 2 * random_walk) / (counts + 2)
    moved = np.bincount(series, np.nan_to_num(change), len(total))
    ratios = np.bincount(series, size / profile[step], len(total))[moved > 0] / moved[moved > 0]
    return {
        "profile": profile,
        "error_per_change": np.array(np.median(ratios) if len(ratios) else np.sqrt(steps).mean()),
    }
