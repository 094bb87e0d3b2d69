"""`opera`: a convex mix of experts, whose weights follow their regrets."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from tamcli.data.arrays import Array, Arrays, distinct, nested, run_starts, within
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable
from tamcli.models.forecast import Forecast
from tamcli.settings import Names
from tamcli.stack.base import Layer, Outline, Reading
from tamcli.stack.conformal import Conformal
from tamcli.stack.feedback import portion, scan
from tamcli.stack.mixing import head_start, mixed, online_weights, pooled_weights, regrets, slope
from tamcli.stack.parts import mixed_names, mixed_parts
from tamcli.stack.streams import Streams, parse_by, step_bands
from tamcli.stack.walk import Walk

MAX_POOLED_GROUPS = 12
"""More groups than this are pooled with their neighbours to find starting weights."""
_CALIBRATOR = Conformal.model_construct(window=0)
"""For experts without quantiles. Keeping their scores would cost much, and the mix is calibrated afterwards."""


@dataclass(frozen=True)
class _Experts:
    levels: Array
    """(L,) the quantiles under the pinball loss; otherwise 0.5 alone."""
    forecasts: Array
    """(n, L, K)"""
    awake: Array
    """(n, 1, K). Where every expert has fallen back, all are awake."""
    quantiles: list[Array]
    """Of those that have any."""


class Opera(Layer):
    mixes: ClassVar[bool] = True
    per_series: ClassVar[tuple[str, ...]] = Conformal.per_series

    kind: Literal["opera"] = "opera"
    algorithm: Literal["mlpol", "ewa"] = "mlpol"
    loss: Literal["square", "absolute", "pinball"] = "square"
    by: Names | None = None

    def variables(self, scope: Scope, reads: Sequence[Outline]) -> Sequence[Variable]:
        return parse_by(self.by, scope) or ()

    def outline(self, name: str, scope: Scope, reads: Sequence[Outline]) -> Outline:
        groups = parse_by(self.by, scope)
        names = [read.name for read in reads]
        return Outline(name, _inherited(reads) if groups is None else groups, mixed_names(reads), names)

    def fit(self, walk: Walk, reads: Sequence[Reading]) -> tuple[Arrays, Arrays, Forecast]:
        learnt: Arrays = {}
        calibrations: Arrays = {}
        quantiles = [read.forecast.quantiles for read in reads]
        for k, read in enumerate(reads):
            if self._mixes_quantiles(walk) and quantiles[k] is None:
                own, state, forecast = _CALIBRATOR.fit(walk, [read])
                learnt |= nested({f"expert{k}": own})
                calibrations |= nested({f"expert{k}": state})
                quantiles[k] = forecast.quantiles
        experts = self._experts(walk, reads, quantiles)
        inherited = _inherited([read.outline for read in reads])
        streams = Streams.learn(
            parse_by(self.by, walk.job.scope), inherited, walk, 3 * len(experts.levels) * len(reads)
        )
        learnt |= streams.arrays() | {"prior": self._starting_weights(walk, experts, streams)}
        learnt["head_start"] = np.array(head_start(walk.known_series))
        state = self.start(learnt, walk.known_series) | calibrations
        return learnt, state, self._mix(learnt, state, walk, reads, experts)

    def start(self, learnt: Arrays, count: int) -> Arrays:
        shape = (count, int(learnt["streams"]), *learnt["prior"].shape[1:])
        calibrated = {f"expert{k}": own for k in range(shape[-1]) if (own := within(learnt, f"expert{k}"))}
        return nested({name: _CALIBRATOR.start(own, count) for name, own in calibrated.items()}) | {
            "total": np.zeros(shape),
            "squares": np.zeros(shape),
            "largest": np.zeros(shape[:-1]),
            "seen": np.zeros(shape[:2]),
        }

    def run(self, learnt: Arrays, state: Arrays, walk: Walk, reads: Sequence[Reading]) -> Forecast:
        quantiles = [read.forecast.quantiles for read in reads]
        for k, read in enumerate(reads):
            if own := within(learnt, f"expert{k}"):
                with portion(state, f"expert{k}") as calibration:
                    quantiles[k] = _CALIBRATOR.run(own, calibration, walk, [read]).quantiles
        return self._mix(learnt, state, walk, reads, self._experts(walk, reads, quantiles))

    def _mixes_quantiles(self, walk: Walk) -> bool:
        return self.loss == "pinball" and bool(walk.job.quantiles)

    def _experts(self, walk: Walk, reads: Sequence[Reading], given: list[Array | None]) -> _Experts:
        quantiles = [own for own in given if own is not None]
        awake = np.stack([~read.asleep for read in reads], axis=-1)
        awake[~awake.any(1)] = True
        if self._mixes_quantiles(walk):
            levels, columns = np.array(walk.job.quantiles), _sharing_widths(reads, quantiles)
        else:
            levels, columns = np.array([0.5]), [read.forecast.point[:, None] for read in reads]
        return _Experts(levels, np.stack(columns, axis=-1), awake[:, None], quantiles)

    def _starting_weights(self, walk: Walk, experts: _Experts, streams: Streams) -> Array:
        """(groups + 1, L, K) from the regrets of all series, each on its own scale. The last is for unseen groups."""
        known = np.flatnonzero(~np.isnan(walk.hindsight))
        series, time = walk.ids[known], walk.rows.time[known]
        errors = experts.forecasts[known] - walk.hindsight[known, None, None]
        size = np.bincount(series, np.abs(errors[:, errors.shape[1] // 2]).mean(1), walk.known_series)
        # The target's movement keeps a series whose errors happened to be small from outvoting the others.
        scale = size / np.maximum(np.bincount(series, minlength=len(size)), 1) + walk.movement
        errors /= np.where(scale > 0, scale, 1)[series, None, None]
        awake, even = experts.awake[known], np.full(errors.shape[1:], 1 / errors.shape[2])

        def pooled(some: Array, prior: Array, share: float) -> Array:
            # Series move together and overlapping horizons repeat one another, so rows overstate the evidence.
            periods = len(distinct(time[some])) / np.sqrt(len(walk.job.steps))
            worth = share * periods * np.sqrt(len(distinct(series[some])))
            return pooled_weights(
                self.loss, experts.levels, errors[some], np.zeros(len(some)), awake[some], prior, worth
            )

        overall = pooled(np.arange(len(known)), even, 1)
        if streams.count == 1:
            return np.stack([overall, overall])
        pool = np.append(step_bands(streams.count, MAX_POOLED_GROUPS), -1)
        of_row = pool[streams.of(walk)[0][known]]
        weights = [pooled(np.flatnonzero(of_row == one), overall, 1 / 4) for one in range(pool.max() + 1)]
        return np.stack([*weights, overall])[pool]

    def _mix(self, learnt: Arrays, state: Arrays, walk: Walk, reads: Sequence[Reading], experts: _Experts) -> Forecast:
        inherited = _inherited([read.outline for read in reads])
        group, stream = Streams.restore(parse_by(self.by, walk.job.scope), inherited, learnt).of(walk)
        total, squares, largest, seen = (
            state[name].reshape(-1, *state[name].shape[2:]) for name in ("total", "squares", "largest", "seen")
        )
        head = float(learnt["head_start"])

        def issue(rows: Arrays) -> None:
            own = rows["own"]
            past = total[own], squares[own], largest[own], seen[own]
            if not isinstance(own, slice) and own.min() < 0:
                for values in past:
                    values[own < 0] = 0
            weights = rows["weights"]
            weights[:] = online_weights(self.algorithm, head, weights, *past)
            np.vecdot(weights, rows["experts"], out=rows["mix"])

        def learn(rows: Arrays) -> None:
            own, mix, count = rows["own"], rows["mix"], 1
            regret = regrets(slope(self.loss, experts.levels, mix, rows["truth"]), mix, rows["experts"], rows["awake"])
            square = regret * regret
            most = functools.reduce(np.maximum, square.T).T
            if not isinstance(own, slice) and len(starts := run_starts(own)) < len(own):
                regret, square = np.add.reduceat(regret, starts), np.add.reduceat(square, starts)
                own, most, count = own[starts], np.maximum.reduceat(most, starts), np.diff(starts, append=len(own))
            total[own] += regret
            squares[own] += square
            largest[own] = np.maximum(largest[own], most)
            seen[own] += count

        asleep = np.logical_and.reduce([read.asleep for read in reads])
        fields = {
            "stream": np.where(asleep, -1, stream),
            "experts": experts.forecasts,
            "awake": experts.awake,
            "mix": np.empty(experts.forecasts.shape[:2]),
        }
        passing = {"weights": learnt["prior"][group] * experts.awake}
        rows = scan(walk, state, fields, issue, learn, passing, in_turn=False)
        weights = rows["weights"][:, np.abs(experts.levels - 0.5).argmin()]
        quantiles = rows["mix"] if self._mixes_quantiles(walk) else None
        if quantiles is None and len(experts.quantiles) == len(reads):
            quantiles = mixed(weights[:, None], np.stack(experts.quantiles, axis=-1))
        point = mixed(weights, np.stack([read.forecast.point for read in reads], axis=-1))
        statuses = np.stack([read.forecast.status for read in reads])
        status = np.where(experts.awake[:, 0].T, statuses, statuses.max(0)).min(0)
        return Forecast(point, status, quantiles, mixed_parts(reads, weights), asleep, weights=weights)


def _sharing_widths(reads: Sequence[Reading], quantiles: list[Array]) -> list[Array]:
    """A calibrated expert goes halfway to the widths of those with their own, which know when a row is uncertain."""
    lenders = [(~read.asleep[:, None], read.forecast) for read in reads]
    offsets = [awake * (one.quantiles - one.point[:, None]) for awake, one in lenders if one.quantiles is not None]
    if len(offsets) in (0, len(reads)):
        return quantiles
    count = np.sum([awake for awake, one in lenders if one.quantiles is not None], axis=0)
    lent = np.sum(offsets, axis=0) / np.maximum(count, 1)
    return [
        own if one.quantiles is not None else np.where(count > 0, (own + one.point[:, None] + lent) / 2, own)
        for own, (_, one) in zip(quantiles, lenders, strict=True)
    ]


def _inherited(reads: Sequence[Outline]) -> Sequence[Variable]:
    return next((read.groups for read in reads if read.groups), ())
