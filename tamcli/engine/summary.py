"""A fitted model in a few plain values."""

from typing import Any

import numpy as np

from tamcli.engine.fingerprint import model_fingerprint
from tamcli.engine.model import FittedModel
from tamcli.models.forecast import Status
from tamcli.version import __version__


def summarise(model: FittedModel) -> dict[str, Any]:
    plan, label = model.plan, model.grid.label
    serving = plan.feeding([plan.final])
    history, clock = serving.lookback(model.job), int(model.series["clock"].min())
    codes, counts = np.unique(model.training["status"], return_counts=True)
    return {
        "target": model.spec.data.target_name,
        "series": model.count,
        "statuses": {Status(code).label: int(count) for code, count in zip(codes, counts, strict=True)},
        "targets": int(model.training["targets"]),
        "frequency": str(model.grid.frequency),
        "first": label(model.series["first"].min()),
        "trained_until": label(model.series["trained"].max()),
        "horizon": str(model.spec.horizon),
        "every": model.spec.every and str(model.spec.every),
        "warmup_steps": int(model.training["warmup"]),
        "models": {name: entry.kind for name, entry in plan.models.items()},
        "layers": {name: list(stage.reads) for name, stage in plan.stages.items()},
        "final": plan.final,
        "future_inputs": serving.future_inputs(),
        "history_steps": history,
        "layers_until": label(model.series["clock"].max()) if serving.stages else None,
        "history_from": label(max(clock - history + 1, model.series["first"].min())) if serving.stages else None,
        "fingerprint": model_fingerprint(model),
        "version": __version__,
    }
