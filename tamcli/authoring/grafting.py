"""Adding experts to a spec, so that whatever it forecast before is still in the mix."""

from typing import Any

from tamcli.authoring.finals import Verdict, entry_name
from tamcli.spec.plan import Plan

_FINISHERS = ("reconcile", "conformal")


def graft(values: dict[str, Any], plan: Plan, experts: dict[str, dict[str, Any]], verdict: Verdict) -> dict[str, Any]:
    """`values` is the spec that `plan` came from, in its long form."""
    models = values["models"] | {name: experts[name] for name in verdict.chosen}
    layers = {entry_name(name, kind): {"kind": kind, "of": [name]} for name, kind in verdict.chosen.items() if kind}
    added = [entry_name(name, kind) for name, kind in verdict.chosen.items()]
    old = {
        name: {"kind": stage.layer.kind}
        | stage.layer.model_dump(mode="json", exclude_unset=True)
        | {"of": list(stage.reads)}
        for name, stage in plan.stages.items()
    }
    head, finishers = plan.final, dict[str, dict[str, Any]]()
    while head in old and old[head]["kind"] in _FINISHERS and not any(head in other["of"] for other in old.values()):
        finishers = {head: old.pop(head)} | finishers
        head = finishers[head]["of"][0]
    layers |= old
    if head in old and old[head]["kind"] == "opera":
        old[head]["of"] = list(dict.fromkeys([*old[head]["of"], *added]))
    elif verdict.stands_alone and head in verdict.chosen:
        head = added[0]
    else:
        mix = free_name("opera", {*models, *layers, *finishers})
        layers[mix] = {"kind": "opera", "loss": "absolute", "of": list(dict.fromkeys([head, *added]))}
        head = mix
    if finishers:
        next(iter(finishers.values()))["of"] = [head]
    grafted = values | {"models": models, "stack": _shortest(list(models), layers | finishers)}
    return {key: grafted[key] for key in sorted(grafted, key=lambda key: key == "backtest")}


def free_name(wanted: str, taken: set[str]) -> str:
    return next(name for n in range(1, len(taken) + 2) if (name := wanted if n == 1 else f"{wanted}{n}") not in taken)


def _shortest(models: list[str], layers: dict[str, dict[str, Any]]) -> list[Any]:
    """Without the names and wiring that are the defaults."""
    stack, before = list[Any](), list(models)
    for name, settings in layers.items():
        reads = settings["of"]
        default = before if settings["kind"] == "opera" else before[-1:] if stack or len(models) == 1 else None
        short = {key: value for key, value in settings.items() if key not in ("name", "of")}
        short |= {} if name == settings["kind"] else {"name": name}
        short |= {} if reads == default else {"of": reads[0] if len(reads) == 1 else reads}
        stack.append(short if len(short) > 1 else short["kind"])
        before.append(name)
    return stack
