"""A fitted model as it serves one block of series: all that `predict` needs for them besides the data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from tamcli.data.aggregates import with_fitted_statics
from tamcli.data.arrays import Array, Arrays, nested, within
from tamcli.data.grid import Grid
from tamcli.data.keys import as_text, match_series
from tamcli.data.panel import NEVER, Panel
from tamcli.formula.job import Job
from tamcli.spec.plan import Plan, make_job
from tamcli.spec.spec import Spec
from tamcli.stack.feedback import without_pending


@dataclass(frozen=True, repr=False, eq=False)
class Fitted:
    """What all the series share."""

    spec: Spec
    plan: Plan
    grid: Grid
    levels: dict[str, list[str]]
    training: Arrays
    """What `fit` saw: the count of `targets`, their typical `level`, the `warmup` in steps, the `spacing` in origins
    at which layers learn, and the `range/<i>` of the target and then each input."""
    learnt: dict[str, Arrays]
    """For each model and layer."""
    device: str
    """Where this run computes; it is not stored."""

    @cached_property
    def job(self) -> Job:
        return make_job(self.spec, self.plan, self.grid, self.device)

    def numbered(self, entries: dict[str, Arrays]) -> Arrays:
        """Under their names in the model file, where entries go by number, as their own names may be any text."""
        return nested({str(i): entries[name] for i, name in enumerate(self.plan.outlines) if name in entries})

    def named(self, arrays: Arrays) -> dict[str, Arrays]:
        return {name: within(arrays, str(i)) for i, name in enumerate(self.plan.outlines)}


@dataclass(frozen=True, repr=False, eq=False)
class Shard(Fitted):
    """Its `learnt` has its own series' arrays too."""

    shared: dict[str, Arrays]
    """The part of `learnt` that is the model's."""
    keys: pl.DataFrame
    """As text, in the order of the series' ids: those that were trained on, then those that layers have met since."""
    series: Arrays
    """For each series: the `first` time and the last `trained` on; the layers' `clock`, up to which they have had
    truths and before which they have issued forecasts; and the time of its first `negative` target."""
    status: Array
    """Of each series that was trained on."""
    states: dict[str, Arrays]
    """For each layer."""
    latest: dict[str, int]
    """The newest `trained` and `clock` of any shard, which a new series starts from."""

    @classmethod
    def of(cls, shared: Fitted, learnt: dict[str, Arrays], *own: Any) -> Self:
        """`own` are the fields from `keys` on."""
        return cls(
            shared.spec,
            shared.plan,
            shared.grid,
            shared.levels,
            dict(shared.training),
            learnt,
            shared.device,
            shared.learnt,
            *own,
        )

    @property
    def count(self) -> int:
        return len(self.series["clock"])

    def meeting(self, panel: Panel) -> tuple[Self, Panel]:
        """A copy with a state for each of the Panel's series, free to move; and the Panel numbered to match."""
        ids = match_series(self.keys, panel.keys).copy()
        new = np.flatnonzero(ids < 0)
        ids[new] = self.count + np.arange(len(new))
        own_clock = self.spec.data.align == "end"
        newcomers = {
            "first": panel.first[new],
            "trained": np.full(len(new), NEVER if own_clock else self.latest["trained"]),
            "clock": np.full(len(new), -NEVER if own_clock else self.latest["clock"]),
            "negative": np.full(len(new), -NEVER),
        }
        series = {name: np.concatenate([values, newcomers[name]]) for name, values in self.series.items()}
        series["negative"][ids] = np.minimum(series["negative"][ids], first_negative(panel))
        states = {}
        for name, state in self.states.items():
            fresh = self.plan.stages[name].layer.start(self.learnt[name], len(new))
            states[name] = state | {key: np.concatenate([state[key], fresh[key]]) for key in without_pending(state)}
        keys = pl.concat([self.keys, as_text(panel.keys[new])]) if len(new) else self.keys
        panel = replace(panel.with_levels(self.levels), ids=ids)
        if self.spec.hierarchy:
            panel = with_fitted_statics(panel, within(self.training, "static"))
        return replace(self, keys=keys, series=series, states=states), panel


def first_negative(panel: Panel) -> Array:
    """(S,) the time of each series' first negative target; later than any time if it has none."""
    negative = panel.target < 0
    if not negative.any():
        return np.full(panel.count, -NEVER)
    positions = np.append(np.flatnonzero(negative), len(negative))
    age = positions[np.searchsorted(positions, panel.starts[:-1])] - panel.starts[:-1]
    return np.where(age < panel.lengths, panel.first + age, -NEVER)
