"""`conformal`: quantiles from past errors, steered by adaptive conformal inference (Gibbs and Candès, 2021)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from tamcli.data.arrays import Array, Arrays
from tamcli.models.forecast import Forecast
from tamcli.stack.base import Layer, Reading
from tamcli.stack.feedback import scan
from tamcli.stack.quantiles import logistic, notable, sample_quantiles, tabulate, tabulated_quantiles
from tamcli.stack.sizing import LARGEST_SCORE, Sizing, learn_sizing
from tamcli.stack.streams import refuse_if_too_large
from tamcli.stack.volatility import start_volatility
from tamcli.stack.walk import Walk

BORROWED = 100
"""How many independent errors of its own a step, or a series, needs before they count as much as everyone's."""
TRUSTED = {"point": 1, "quantiles": 20}
"""How many errors the prior is worth: logistic errors about a point, or quantiles that need no correction."""
DEFAULT_WINDOW = 300
KEPT_SCORES = 200_000
"""With many series, the default window shrinks so that the state holds about this many errors."""
NOTABLE_SCORE = 1.2
"""A small flaw in one period says little of the next, so a base's own quantiles move little for less than this."""


class Conformal(Layer):
    """A score is an error over the size that was expected of it, measured from an anchor.

    The anchor is the point or, where the base has quantiles, each of those, which its own scores then correct.
    """

    per_series: ClassVar[tuple[str, ...]] = ("floor", "usual_level")

    kind: Literal["conformal"] = "conformal"
    gamma: float = Field(0.01, ge=0, le=0.5)
    window: int | None = Field(None, ge=0, le=100_000)

    def fit(self, walk: Walk, reads: Sequence[Reading]) -> tuple[Arrays, Arrays, Forecast]:
        job, base, truth = walk.job, reads[0].forecast, walk.hindsight
        levels, steps = np.array(job.quantiles), len(job.steps)
        if not len(levels):
            return {}, {}, replace(base, weights=None)
        kinds = 1 if base.quantiles is None else len(levels)
        learnt = learn_sizing(walk, reads[0]) | {
            "shape": np.array([steps, kinds, self._window(walk.known_series * steps, kinds)]),
            "levels": levels,
            # Errors of forecasts whose horizons overlap repeat one another.
            "overlap": np.maximum(np.array(job.steps) / walk.gap, 1),
        }
        state = self.start(learnt, walk.known_series)
        rows = self._scan(learnt, state, walk, reads[0])
        anchors, scale, step = rows["anchors"], rows["scale"], rows["step"]
        scored = ~np.isnan(truth) & (scale > 0) & (~reads[0].asleep | reads[0].asleep.all())
        prior, trust = (
            (np.zeros(1), TRUSTED["point"]) if base.quantiles is None else (logistic(levels), TRUSTED["quantiles"])
        )
        scores = _scores(truth[scored], anchors[scored], scale[scored])
        table = tabulate(scores, step[scored], prior, trust, BORROWED * learnt["overlap"])
        shared = tabulated_quantiles(table, np.arange(steps), np.tile(levels, (steps, 1)))
        if base.quantiles is not None:
            table += (notable(shared, NOTABLE_SCORE) - shared)[..., None]
            shared = _sparing_median(levels, notable(shared, NOTABLE_SCORE))
        quantiles = anchors + scale[:, None] * shared[step]
        learnt |= {"table": table, "whole": np.array(_rounding_helps(walk, quantiles[scored], truth[scored], levels))}
        return learnt, state, _with_quantiles(learnt, base, quantiles)

    def learn_block(self, walk: Walk, reads: Sequence[Reading]) -> Arrays:
        return learn_sizing(walk, reads[0])

    def start(self, learnt: Arrays, count: int) -> Arrays:
        if not learnt:
            return {}
        steps, kinds, window = learnt["shape"]
        return start_volatility(count) | {
            # Unused places sort last.
            "scores": np.full((count, steps, kinds, window), LARGEST_SCORE, np.float32),
            "count": np.zeros((count, steps), np.int64),
            "level": np.tile(learnt["levels"], (count, steps, 1)),
        }

    def run(self, learnt: Arrays, state: Arrays, walk: Walk, reads: Sequence[Reading]) -> Forecast:
        if not learnt:
            return replace(reads[0].forecast, weights=None)
        return _with_quantiles(learnt, reads[0].forecast, self._scan(learnt, state, walk, reads[0])["quantiles"])

    def _window(self, streams: int, kinds: int) -> int:
        if self.window is not None:
            refuse_if_too_large(streams, kinds * self.window)
            return self.window
        affordable = min(DEFAULT_WINDOW, KEPT_SCORES // (streams * kinds))
        return affordable if affordable >= BORROWED // 4 else 0

    def _scan(self, learnt: Arrays, state: Arrays, walk: Walk, read: Reading) -> Arrays:
        """Until there is a table to give quantiles from, it only gathers scores."""
        (steps, kinds, window), wanted = learnt["shape"].tolist(), learnt["levels"]
        count, sizing = state["count"].reshape(-1), Sizing(learnt, state)
        scores, level = state["scores"].reshape(len(count), kinds, window), state["level"].reshape(-1, len(wanted))
        calibrating, corrects = "table" in learnt, read.forecast.quantiles is not None
        margin, borrowed = np.minimum(wanted, 1 - wanted) / 100, BORROWED * learnt["overlap"][:, None]
        rate = np.outer(self.gamma / np.sqrt(learnt["overlap"]), (wanted != 0.5) | (not corrects))

        def issue(rows: Arrays) -> None:
            sizing.issue(rows)
            if not calibrating:
                return
            stream, step = rows["stream"], rows["step"]
            levels = level.take(stream, 0)
            score = tabulated_quantiles(learnt["table"], step, levels)
            if window:
                held, ascending = np.minimum(count[stream], window)[:, None], scores.take(stream, 0)
                ascending.sort()
                own = sample_quantiles(ascending, held[..., None], levels.reshape(len(held), kinds, -1))
                score += (own.reshape(score.shape) - score) * (held / (held + borrowed[step]))
            score = _sparing_median(wanted, score) if corrects else score
            np.add(rows["anchors"], rows["scale"][:, None] * score, out=rows["quantiles"])

        def learn(rows: Arrays) -> None:
            sizing.learn(rows)
            if not rows["scale"].all():
                scaled = rows["scale"] > 0
                rows = {name: rows[name][scaled] for name in ("stream", "truth", "anchors", "scale", "quantiles")}
            stream, truth = rows["stream"], rows["truth"]
            if window:
                scores[stream, :, count[stream] % window] = _scores(truth, rows["anchors"], rows["scale"])
                count[stream] += 1
            if calibrating:
                change = rate.take(stream % steps, 0) * (wanted - (truth[:, None] <= rows["quantiles"]))
                level[stream] = np.minimum(np.maximum(level.take(stream, 0) + change, margin), 1 - margin)

        step = walk.rows.step - walk.job.steps[0]
        fields, passing = sizing.fields(walk, read)
        fields |= {"stream": walk.ids * steps + step, "quantiles": np.empty((len(step), len(wanted) * calibrating))}
        return scan(walk, state, fields, issue, learn, passing | {"step": step})


def _scores(truth: Array, anchors: Array, scale: Array) -> Array:
    limit = LARGEST_SCORE * scale[:, None]
    return np.minimum(np.maximum(truth[:, None] - anchors, -limit), limit) / scale[:, None]


def _sparing_median(levels: Array, scores: Array) -> Array:
    """(n, Q) corrections to a base's quantiles, less the part of their common shift that is not notable."""
    bias = scores @ (levels == 0.5)
    return scores - (bias - notable(bias, NOTABLE_SCORE))[:, None]


def _rounding_helps(walk: Walk, quantiles: Array, truth: Array, levels: Array) -> bool:
    """The quantiles of a count are whole numbers, which matters where counts are small."""
    if (walk.panel.target % 1 > 0).any():
        return False
    quantiles = np.maximum(quantiles, truth.min(initial=0))
    errors = (truth[:, None] - quantiles, truth[:, None] - quantiles.round())
    plain, rounded = (np.maximum(levels * error, (levels - 1) * error).sum() for error in errors)
    return bool(rounded < 0.998 * plain)


def _with_quantiles(learnt: Arrays, base: Forecast, quantiles: Array) -> Forecast:
    if base.quantiles is not None:
        # A base that puts a low quantile at 0 expects zeros, and the slightest rise would miss every one of them.
        quantiles = np.where((base.quantiles == 0) & (learnt["levels"] < 0.5), np.minimum(quantiles, 0), quantiles)
    # Adding 0 turns -0 into 0.
    return replace(base, quantiles=quantiles.round() + 0.0 if learnt["whole"] else quantiles, weights=None)
