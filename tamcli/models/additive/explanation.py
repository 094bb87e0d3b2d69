"""What the additive model tells `tam explain`: each effect's curve in each cell, and what the fit made of it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, Arrays, batches, lookup
from tamcli.effects.formula import Formula
from tamcli.formula.grouping import Grouping
from tamcli.models.additive.curves import Mesh, level_names
from tamcli.models.additive.design import Design
from tamcli.models.additive.method import Method
from tamcli.models.additive.posterior import Posterior
from tamcli.models.additive.scaling import Scaling
from tamcli.models.explanation import Explanation, Inquiry

MOST_POINTS = 2_000_000
"""Of all the curves together."""
BATCH_VALUES = 2_000_000


@dataclass(frozen=True)
class _Shown:
    """The cells whose curves are drawn."""

    series: Array
    """-1 for the shared model."""
    row: Array
    """Each one's place among the fitted cells."""
    departure: Array
    """Its place among the departures from the shared model, or -1."""


def explain_fit(formula: Formula, method: Method, learnt: Arrays, inquiry: Inquiry) -> Explanation:
    if not len(learnt.get("cells", ())) or not formula.effects:
        return Explanation()
    design, grouping = Design.restore(formula, learnt), Grouping.restore(formula.groups, learnt)
    meshes = [Mesh(effect, own) for effect, own in zip(formula.effects, design.learnt, strict=True)]
    room = max(MOST_POINTS // sum(mesh.size for mesh in meshes), 1)
    shown, left_out = _choose(method, learnt, inquiry, grouping.count, room)
    cells, posterior = learnt["cells"][shown.row], Posterior.restore(design, learnt)
    detail = np.where(shown.departure < 0, lookup(posterior.cells, cells), -1)
    whose = pl.DataFrame(
        [pl.Series("series", shown.series).replace(-1, None), _group_names(grouping, cells % grouping.count, inquiry)]
    )
    curves = [
        whose[some][np.arange(len(points)) // mesh.size].with_columns(*points, effect=pl.lit(name))
        for number, (name, mesh) in enumerate(zip(formula.names, meshes, strict=True))
        for some, points in _curves(mesh, number, learnt, shown, posterior, detail, inquiry)
    ]
    notes = list(_units(formula, method, learnt, inquiry))
    if left_out:
        notes.append(f"{left_out:,} series or groups are left out. Give DATA with only those that you want.")
    if (shown.departure >= 0).any():
        notes.append("Standard errors, edf, penalties and shares are the shared model's.")
    if (lacking := (detail < 0) & (shown.departure < 0)).any():
        notes.append(f"The model file keeps no standard errors or shares for {lacking.mean():.0%} of the curves.")
    terms = _terms(formula, posterior, whose, detail)
    return Explanation(terms, pl.concat(curves, how="diagonal"), tuple(notes)) if curves else Explanation()


def _choose(method: Method, learnt: Arrays, inquiry: Inquiry, groups: int, room: int) -> tuple[_Shown, int]:
    """The shared cells; then those of the data's series, or of all, with the detailed ones first if room is short."""
    cells, pooled = learnt["cells"], method.pool != "none"
    shared = np.arange(min(len(cells) * pooled, room))
    own = learnt.get("own/cells", cells[:0]) if pooled else cells
    wanted = np.flatnonzero(np.isin(own // groups, inquiry.panel.ids)) if inquiry.panel else np.arange(len(own))
    detailed = np.isin(own[wanted], learnt["detail/cells"]) & (not pooled)
    ranked = np.concatenate([wanted[detailed], wanted[~detailed]])
    if inquiry.brief:
        ranked = ranked[own[ranked] // groups == own[ranked[:1]] // groups][: 0 if pooled else None]
    taken = np.sort(ranked[: room - len(shared)])
    row = lookup(cells, own[taken] % groups) if pooled else taken
    series, departure = own[taken] // groups, taken if pooled else np.full(len(taken), -1)
    none, fitted = np.full(len(shared), -1), row >= 0
    shown = _Shown(*(np.concatenate([a, b[fitted]]) for a, b in ((none, series), (shared, row), (none, departure))))
    return shown, len(ranked) - len(taken) + len(cells) * pooled - len(shared)


def _curves(
    mesh: Mesh, number: int, learnt: Arrays, shown: _Shown, posterior: Posterior, detail: Array, inquiry: Inquiry
) -> Iterator[tuple[slice, pl.DataFrame]]:
    """One effect's centred values and their standard errors, for a few cells at a time."""
    design = posterior.design
    columns, inputs = design.columns[number], design.formula.inputs
    covariance = posterior.covariance(columns) if (detail >= 0).any() else None
    for some in batches(np.full(len(detail), mesh.size * design.widths[number]), BATCH_VALUES):
        row, departure, kept = shown.row[some], shown.departure[some], detail[some]
        chunk = mesh.chunk(
            {x: (learnt["low"][row, i, None], learnt["high"][row, i, None]) for i, x in enumerate(inputs)}
        )
        basis, theta = mesh.basis(chunk), learnt["coefficients"][row, 0, columns]
        if (own := departure >= 0).any():
            theta[own] += learnt["own/departures"][departure[own], columns]
        value = (theta[:, None] @ basis)[:, 0] - learnt["centres"][row, number, None]
        error = np.full(value.shape, np.nan)
        if covariance is not None:
            centred = basis[kept >= 0] - posterior.means[kept[kept >= 0], columns, None]
            error[kept >= 0] = np.sqrt(np.maximum((centred * (covariance[kept[kept >= 0]] @ centred)).sum(1), 0))
        numbers = [pl.Series("value", value.ravel()), pl.Series("se", error.ravel(), nan_to_null=True)]
        yield some, pl.DataFrame([*mesh.axes(chunk, inquiry.levels), *numbers])


def _terms(formula: Formula, posterior: Posterior, whose: pl.DataFrame, detail: Array) -> pl.DataFrame:
    if not len(cells := np.flatnonzero(detail >= 0)):
        return Explanation().terms
    numbers = {"share": posterior.shares, "edf": posterior.freedom, "penalty": posterior.penalties}
    return whose[cells.repeat(len(formula.effects))].with_columns(
        pl.Series("effect", formula.names * len(cells)),
        *(pl.Series(name, values[detail[cells]].ravel(), nan_to_null=True) for name, values in numbers.items()),
    )


def _group_names(grouping: Grouping, groups: Array, inquiry: Inquiry) -> pl.Series:
    if not grouping.variables:
        return pl.repeat(None, len(groups), dtype=pl.String, eager=True).alias("group")
    places: Array = np.unravel_index(groups, [len(levels) for levels in grouping.levels])
    names = [
        f"{variable}=" + pl.Series(level_names(variable, levels, inquiry.levels)).gather(place)
        for variable, levels, place in zip(grouping.variables, grouping.levels, places, strict=True)
    ]
    return pl.select(group=pl.concat_str(names, separator=", ")).to_series()


def _units(formula: Formula, method: Method, learnt: Arrays, inquiry: Inquiry) -> Iterator[str]:
    link = {"gaussian": "", "binomial": "logit"}.get(method.family, "log")
    target = f"the {link} of the mean of {formula.target}" if link else str(formula.target)
    if method.pool == "none":
        yield from [f"Effects are in units of {target}."] * (target != str(inquiry.job.scope.target))
        return
    unit = "" if link else ", in units of its usual change"
    yield f"Effects move {target} from each series' recent level{unit}."
    if rescaled := Scaling.restore(formula, None, inquiry.job, learnt).rescaled:
        names = ", ".join(dict.fromkeys(source.name for source in rescaled.values()))
        yield f"Variables that read {names} are measured against the series' own recent past."
