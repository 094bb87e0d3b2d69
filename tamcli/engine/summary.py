"""A fitted model in a few plain values."""

from collections import Counter
from typing import Any

from tamcli.engine.model import FittedModel
from tamcli.models.forecast import Status
from tamcli.version import __version__


def summarise(model: FittedModel) -> dict[str, Any]:
    plan, label = model.plan, model.grid.label
    serving = plan.feeding([plan.final])
    facts, statuses = [shard.facts for shard in model.shards], Counter[str]()
    for one in facts:
        statuses.update(one["statuses"])
    history, first = serving.lookback(model.job), min(one["first"] for one in facts)
    clock = min(one["clocks"][0] for one in facts)
    return {
        "target": model.spec.data.target_name,
        "series": model.count,
        "statuses": {one.label: statuses[one.label] for one in Status if one.label in statuses},
        "targets": int(model.training["targets"]),
        "frequency": str(model.grid.frequency),
        "first": label(first),
        "trained_until": label(model.latest["trained"]),
        "horizon": str(model.spec.horizon),
        "every": model.spec.every and str(model.spec.every),
        "warmup_steps": int(model.training["warmup"]),
        "models": {name: entry.kind for name, entry in plan.models.items()},
        "layers": {name: list(stage.reads) for name, stage in plan.stages.items()},
        "final": plan.final,
        "future_inputs": serving.future_inputs(),
        "history_steps": history,
        "layers_until": label(model.latest["clock"]) if serving.stages else None,
        "history_from": label(max(clock - history + 1, first)) if serving.stages else None,
        "fingerprint": model.fingerprint(),
        "version": __version__,
    }
