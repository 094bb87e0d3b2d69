"""What a spec's `hierarchy` asks of the rest of it."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tamcli.data.hierarchy import Chains
from tamcli.data.schema import Schema
from tamcli.errors import did_you_mean
from tamcli.settings import Name, SettingError
from tamcli.stack.base import Layer
from tamcli.stack.conformal import Conformal
from tamcli.stack.reconcile import Reconcile

MAX_LEVELS = 64


def _lists_of_keys(value: Any) -> Any:
    if not isinstance(value, list) or not all(isinstance(chain, list) for chain in value):
        raise ValueError(
            "must be a list of lists. Write [[state, zone]] for nested keys, [[state], [kind]] for crossed."
        )
    return value


ChainsSetting = Annotated[list[Annotated[list[Name], Field(min_length=1)]], BeforeValidator(_lists_of_keys)]


def check_hierarchy(chains: Chains, schema: Schema) -> None:
    seen = set()
    for i, chain in enumerate(chains):
        for j, key in enumerate(chain):
            if key not in schema.keys:
                fix = did_you_mean(key, schema.keys) or "List it under schema.series."
                raise SettingError(f"'{key}' is not a key of the series. {fix}", "hierarchy", i, j)
            if key in seen:
                raise SettingError(f"'{key}' is listed twice. Keep it in one list.", "hierarchy", i, j)
            seen.add(key)
    if (levels := math.prod(len(chain) + 1 for chain in chains)) > MAX_LEVELS:
        raise SettingError(f"has {levels:,} levels, and the limit is {MAX_LEVELS}. Cross fewer keys.", "hierarchy")
    if chains and schema.align == "end":
        raise SettingError("sums need their series on one clock. Remove align, or the hierarchy.", "schema", "align")
    for name, entry in schema.inputs.items():
        if entry.aggregate and (entry.categorical or name in schema.keys):
            raise SettingError(
                f"a category has no {entry.aggregate}. Remove it.", "schema", "inputs", name, "aggregate"
            )


def check_order(stack: Sequence[Layer]) -> None:
    """Any other layer would undo the sums."""
    reconciled = False
    for i, layer in enumerate(stack):
        if reconciled and not isinstance(layer, Conformal | Reconcile):
            raise SettingError(f"only conformal may follow reconcile. Move {layer.kind} before it.", "stack", i)
        reconciled |= isinstance(layer, Reconcile)
