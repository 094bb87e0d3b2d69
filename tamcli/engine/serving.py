"""What `predict` and `update` share: the checks before a run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.panel import NEVER, Panel
from tamcli.engine.shard import Shard
from tamcli.errors import DataError, LeakageError, Problem
from tamcli.runtime.progress import note
from tamcli.spec.plan import Plan


def check_origin(model: Shard, plan: Plan, panel: Panel, origin: Array) -> None:
    """Refuse an origin that the model, or its layers, have already seen past."""
    label = panel.grid.label
    trained, clock = (model.series[name][panel.ids] for name in ("trained", "clock"))
    if len(early := np.flatnonzero(origin < trained)):
        raise LeakageError(
            f"The origin {label(origin[early[0]])} is before the end of training, {label(trained[early[0]])}, so the "
            "model has seen what it would forecast. Give newer data or a later --origin, or fit with --until."
        )
    if plan.stages and len(early := np.flatnonzero((origin < clock) & (clock < -NEVER))):
        raise LeakageError(
            f"The origin {label(origin[early[0]])} is before {label(clock[early[0]])}, which tam update has brought "
            "the layers to. Give newer data or a later --origin, or use the model file from before that update."
        )


@dataclass(frozen=True)
class Shortfall:
    """Of a block's trained series, those whose data begins too late, although older rows once existed."""

    trained: int
    catching_up: bool
    short: int = 0
    example: str = ""


def shortfall(model: Shard, plan: Plan, panel: Panel, start: Array, catching_up: bool = False) -> Shortfall:
    """`start` is the first origin of the run."""
    needed = np.maximum(start - plan.lookback(model.job) + 1, model.series["first"][panel.ids])
    trained = panel.ids < len(model.status)
    if not len(short := np.flatnonzero((panel.first > needed) & trained)):
        return Shortfall(int(trained.sum()), catching_up)
    label, worst = panel.grid.label, short[0]
    found = f"{panel.name(worst)} begins at {label(panel.first[worst])}, and is needed from {label(needed[worst])}"
    return Shortfall(int(trained.sum()), catching_up, len(short), found)


def check_history(blocks: Sequence[Shortfall]) -> None:
    """Refuse data in which every trained series is short."""
    if not (short := sum(one.short for one in blocks)):
        return
    found = next(one.example for one in blocks if one.short)
    if short < sum(one.trained for one in blocks):
        note(f"{short:,} series have less history than the model reads: {found}.")
        return
    catching_up = any(one.catching_up for one in blocks)
    fix = "Give older rows" + ("; or run tam update as data arrives, or predict with --frozen" if catching_up else "")
    raise DataError(Problem("short-history", f"Too little history: {found}. {fix}.", short))
