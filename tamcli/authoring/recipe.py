"""The portfolio that `init` writes. Every rule rests on a property of the data; docs/automatic.md lists them."""

from importlib.util import find_spec
from typing import Any

from tamcli.authoring.terms import Terms
from tamcli.authoring.traits import Traits
from tamcli.authoring.writing import Draft
from tamcli.settings import KeyPath

TRACKED_SERIES, TRACKED_HORIZONS = 64, 40
"""A Kalman filter learns within each series, so it earns its cost where they are few and hold many horizons."""

_ABOUT = {
    "profile": "Each series' own response to the calendar and the inputs, at each time of day.",
    "recent": "What recent history says of each step ahead. All series share it, each on its own scale.",
    "ets": "Exponential smoothing of each series alone, which follows trends.",
    "network": "Learns what the formulas miss, and how uncertain each forecast is. It needs torch.",
    "kalman": "Corrects drift and breaks as the truths come in.",
    "opera": "Weighs the forecasts by how they have done out of sample.",
    "conformal": "Keeps the quantiles' coverage true.",
}
_DAILY = (
    "The data ends with a day, so forecasts are issued at the end of each. "
    "Set `at` for another hour, or delete this line to issue them at any step."
)


def portfolio(traits: Traits) -> Draft:
    models = _models(traits, has_torch=find_spec("torch") is not None)
    is_tracked = traits.panel.count <= TRACKED_SERIES and traits.length >= TRACKED_HORIZONS * traits.horizon
    tracked = [name for name in ("profile", "network") if name in models and is_tracked]
    filters = [{"kind": "kalman", "name": f"tracked_{name}", "of": name} for name in tracked]
    opera: dict[str, Any] = {"kind": "opera", "loss": "pinball"}
    if "profile" in tracked:
        opera["of"] = [name for name in models if name != "profile"] + [layer["name"] for layer in filters]

    comments: dict[KeyPath, str] = {("models", name): _ABOUT[name] for name in models} | {("every",): _DAILY}
    comments |= {("stack", 0): _ABOUT["kalman"], ("stack", len(filters)): _ABOUT["opera"]}
    comments["stack", len(filters) + 1] = _ABOUT["conformal"]
    schedule = {"every": "1d"} if traits.is_day_ahead else {}
    return Draft(schedule | {"models": models, "stack": [*filters, opera, "conformal"]}, comments)


def _models(traits: Traits, has_torch: bool) -> dict[str, Any]:
    # asinh is a logarithm that survives a later zero.
    terms, models = Terms.of(traits, "asinh" if traits.has_spikes else None), dict[str, Any]()
    if traits.has_daily_profile:
        models["profile"] = {"formula": _formula(terms.target, terms.profile(), "time_of_day"), "loss": "huber"}
    # Issued once a day, a step is a time of day, so the clock needs no term.
    history = [*terms.newest(3), *terms.means(), *terms.seasons(), *terms.extremes()]
    history += terms.persistence() if traits.is_intraday else []
    recent = [*history, *terms.calendar(with_clock=not traits.is_day_ahead), *terms.inputs()]
    loss = "pinball" if traits.has_spikes else "huber"
    models["recent"] = {"formula": _formula(terms.target, recent, "step"), "pool": "full", "loss": loss}
    if not (traits.panel.grid.is_sub_daily and has_torch):
        models["ets"] = "ets"
    if has_torch:
        models["network"] = "dense"
    if traits.seasons and not traits.step:
        for name in models.keys() & {"ets", "network"}:
            models[name] = {"kind": models[name], "period": traits.seasons[0].count}
    return models


def _formula(target: str, terms: list[str], group: str) -> str:
    return f"{target} ~ {' + '.join(dict.fromkeys(terms))} | {group}"
