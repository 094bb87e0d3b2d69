"""A fitted model: everything that `predict` needs besides the data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from tamcli.data.aggregates import with_fitted_statics
from tamcli.data.arrays import Array, Arrays, nested, within
from tamcli.data.grid import Grid
from tamcli.data.keys import as_text, match_series
from tamcli.data.panel import NEVER, Panel
from tamcli.formula.job import Job
from tamcli.runtime.device import check_device
from tamcli.spec.plan import Plan, make_job, make_plan
from tamcli.spec.spec import Spec
from tamcli.stack.feedback import without_pending


@dataclass(frozen=True, repr=False, eq=False)
class FittedModel:
    spec: Spec
    grid: Grid
    keys: pl.DataFrame
    """As text, in the order of the series' ids: those that were trained on, then those that layers have met since."""
    levels: dict[str, list[str]]
    series: Arrays
    """For each series: the `first` time and the last `trained` on; the layers' `clock`, up to which they have had
    truths and before which they have issued forecasts; and the time of its first `negative` target."""
    training: Arrays
    """What `fit` saw: each trained series' `status`, the count of `targets`, their typical `level`, the `warmup` in
    steps, the `spacing` in origins at which layers learn, and the `range/<i>` of the target and then each input."""
    learnt: dict[str, Arrays]
    """For each model and layer."""
    states: dict[str, Arrays]
    """For each layer."""
    device: str = "cpu"
    """Where this run computes; it is not stored."""

    def __post_init__(self) -> None:
        check_device(self.device)

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.spec, self.grid.frequency, self.levels)

    @cached_property
    def job(self) -> Job:
        return make_job(self.spec, self.plan, self.grid, self.device)

    @property
    def count(self) -> int:
        return len(self.series["clock"])

    def arrays(self) -> Arrays:
        """Every array under its name in the model file, where entries go by number, as names may be any text."""
        number = {name: str(i) for i, name in enumerate(self.plan.outlines)}
        learnt, states = (
            nested({number[name]: own for name, own in held.items()}) for held in (self.learnt, self.states)
        )
        return nested({"series": self.series, "training": self.training, "learnt": learnt, "states": states})

    def meeting(self, panel: Panel) -> tuple[Self, Panel]:
        """A copy with a state for each of the Panel's series, free to move; and the Panel numbered to match."""
        ids = match_series(self.keys, panel.keys).copy()
        new = np.flatnonzero(ids < 0)
        ids[new] = self.count + np.arange(len(new))
        own_clock = self.spec.data.align == "end"
        newcomers = {
            "first": panel.first[new],
            "trained": np.full(len(new), NEVER if own_clock else self.series["trained"].max()),
            "clock": np.full(len(new), -NEVER if own_clock else self.series["clock"].max()),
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

    def __repr__(self) -> str:
        until = self.grid.label(self.series["trained"].max())
        return f"<tam model of {self.spec.data.target_name}: {self.count:,} series, trained to {until}>"


def first_negative(panel: Panel) -> Array:
    """(S,) the time of each series' first negative target; later than any time if it has none."""
    negative = panel.target < 0
    if not negative.any():
        return np.full(panel.count, -NEVER)
    positions = np.append(np.flatnonzero(negative), len(negative))
    age = positions[np.searchsorted(positions, panel.starts[:-1])] - panel.starts[:-1]
    return np.where(age < panel.lengths, panel.first + age, -NEVER)
