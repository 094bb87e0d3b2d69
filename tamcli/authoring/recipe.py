"""The portfolio that `init` writes. Every rule rests on a property of the data."""

from importlib.util import find_spec
from typing import Any

from tamcli.authoring.terms import Terms
from tamcli.authoring.traits import Traits
from tamcli.authoring.writing import Draft


def portfolio(traits: Traits) -> Draft:
    terms = Terms.of(traits)
    models: dict[str, Any] = {}
    if traits.is_day_ahead:
        text = formula(terms.target, terms.by_clock(), "time_of_day")
        models["structure"] = {"formula": text, "loss": "huber"}
        models["pooled"] = {"formula": text, "loss": "huber", "pool": "full"}
        models["network"] = {"kind": "dense"}
        stack = [
            {"kind": "kalman", "name": "kn", "of": "network"},
            {"kind": "kalman", "name": "ks", "of": "structure"},
            {"kind": "opera", "loss": "pinball", "of": ["network", "kn", "pooled", "ks"]},
            "conformal",
        ]
        return Draft({"every": "1d", "models": models, "stack": stack})
    history = [*terms.newest(3), *terms.means(), *terms.seasons()]
    models["recent"] = {
        "formula": formula(terms.target, [*history, *terms.calendar(True), *terms.inputs(False)], "step"),
        "pool": "full",
        "loss": "huber",
    }
    if not traits.panel.grid.is_sub_daily:
        models["ets"] = {"kind": "ets"}
    if find_spec("torch"):
        models["network"] = {"kind": "dense"}
    return Draft({"models": models, "stack": [{"kind": "opera", "loss": "pinball"}, "conformal"]})


def formula(target: str, terms: list[str], group: str | None = None) -> str:
    return f"{target} ~ {' + '.join(dict.fromkeys(terms))}" + (f" | {group}" if group else "")
