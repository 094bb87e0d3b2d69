"""What `predict` and `update` share: the checks before a run."""

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.panel import NEVER, Panel
from tamcli.engine.model import FittedModel
from tamcli.errors import DataError, LeakageError, Problem
from tamcli.runtime.progress import note
from tamcli.spec.plan import Plan


def check_origin(model: FittedModel, plan: Plan, panel: Panel, origin: Array) -> None:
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


def check_history(model: FittedModel, plan: Plan, panel: Panel, start: Array, catching_up: bool) -> None:
    """Refuse data that begins too late for the first origin of a run, `start`, although older rows once existed."""
    needed = np.maximum(start - plan.lookback(model.job) + 1, model.series["first"][panel.ids])
    trained = panel.ids < len(model.training["status"])
    short = np.flatnonzero((panel.first > needed) & trained)
    if not len(short):
        return
    label, worst = panel.grid.label, short[0]
    found = f"{panel.name(worst)} begins at {label(panel.first[worst])}, and is needed from {label(needed[worst])}"
    if len(short) < trained.sum():
        note(f"{len(short):,} series have less history than the model reads: {found}.")
        return
    fix = "Give older rows" + ("; or run tam update as data arrives, or predict with --frozen" if catching_up else "")
    raise DataError(Problem("short-history", f"Too little history: {found}. {fix}.", len(short)))
