"""What `tam explain` shows of a network. It is read from the stored arrays, so it needs no torch."""

from collections import Counter

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, Arrays, within
from tamcli.models.explanation import CURVES, TERMS, Explanation


def crossing_rate(outputs: Array) -> Array:
    """The share of (…, levels) forecasts whose quantiles came out of order."""
    return np.array((np.diff(outputs) < 0).any(-1).mean())


def explain_network(learnt: Arrays, insight: Arrays, members: int, note: str) -> Explanation:
    """`insight` has `crossing_rate`, perhaps `attention`, and the `names` and `shares` of each group of inputs."""
    groups = [name.removesuffix("/names") for name in insight if name.endswith("/names")]
    terms = [
        {"group": group, "effect": str(name), "share": float(share)}
        for group in groups
        for name, share in zip(insight[f"{group}/names"], insight[f"{group}/shares"], strict=True)
    ]
    counts: Counter[str] = Counter()
    for path, weight in within(learnt, "member0/weights").items():
        block, _, rest = path.partition(".")
        counts[f"{block}.{rest.partition('.')[0]}" if rest[0].isdigit() else block] += weight.size
    terms += [{"group": "parameters", "effect": name, "value": float(count)} for name, count in counts.items()]
    terms.append({"group": "quantiles", "effect": "crossing_rate", "value": float(insight["crossing_rate"])})

    curves = [training_curves(f"member {member}", learnt[f"member{member}/curve"]) for member in range(members)]
    if "attention" in insight:
        curves.append(_curve(None, "attention by lag", *insight["attention"]))
    size = f"It has {counts.total():,} parameters{f' in each of {members} members' if members > 1 else ''}."
    return Explanation(pl.DataFrame(terms, schema=TERMS), pl.concat(curves), (size, note))


def training_curves(group: str, curve: Array) -> pl.DataFrame:
    """The losses against the batches so far."""
    batches, training, validation = curve.T
    return pl.concat(
        [_curve(group, "training loss", batches, training), _curve(group, "validation loss", batches, validation)]
    )


def _curve(group: str | None, name: str, x: Array, value: Array) -> pl.DataFrame:
    known = ~np.isnan(value)
    points = pl.DataFrame({"x": x[known], "value": value[known]}).with_columns(group=pl.lit(group), effect=pl.lit(name))
    return pl.concat([CURVES.to_frame(), points], how="diagonal_relaxed")
