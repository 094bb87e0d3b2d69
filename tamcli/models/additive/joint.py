"""`joint: true`: only a hierarchy's leaves have coefficients, and those are fitted to the errors of every node."""

import re
from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from tamcli.data.arrays import Array, Arrays, nested, within
from tamcli.data.hierarchy import Hierarchy, are_leaves
from tamcli.data.keys import as_text
from tamcli.data.panel import Panel
from tamcli.effects.formula import compile_formula
from tamcli.errors import DataError, Problem, did_you_mean
from tamcli.formula.job import Job
from tamcli.formula.parser import FormulaError
from tamcli.formula.rows import Rows
from tamcli.formula.scope import Scope
from tamcli.formula.sheets import sheets
from tamcli.formula.variables import Variable
from tamcli.models.additive.joint_solve import Branch, refit_jointly, refuse_if_too_wide
from tamcli.models.additive.model import Additive
from tamcli.models.forecast import Forecast, Status
from tamcli.settings import SettingError


class Leafwise(Additive):
    """One formula of a joint model, on its own leaves."""

    @property
    def keeps_roots(self) -> bool:
        return True


class Joinable(Additive):
    """`kind: tam`, with the settings that a hierarchy adds. Without them it is the plain additive model."""

    joint: bool = False
    formulas: dict[str, str] = Field({}, max_length=100)
    """For the leaves below a node, written `state=NSW, zone=AA`."""

    @property
    def adds_up(self) -> bool:
        return self.joint

    def variables(self, scope: Scope) -> Sequence[Variable]:
        variables = list(super().variables(scope))
        if self.joint and not scope.hierarchy:
            raise SettingError("needs a hierarchy. Add one at the top level: hierarchy: [[state, zone]].", "joint")
        for node, branch in zip(self.formulas, self._branches[1:], strict=True):
            _node_keys(node, scope)
            try:
                variables += branch.variables(scope)
            except FormulaError as error:
                error.path = ("formulas", node)
                raise
        if self.joint and any(compile_formula(one.formula, scope).target.transforms for one in self._branches):
            raise SettingError("a transformed target does not add up. Remove the transform, or joint.", "joint")
        return variables

    def part_names(self, scope: Scope) -> Sequence[str]:
        return list(dict.fromkeys(name for branch in self._branches for name in branch.part_names(scope)))

    def fit(self, job: Job, panel: Panel, earlier: Arrays | None = None) -> Arrays:
        if not self.joint:
            return super().fit(job, panel, earlier)
        branches, choice = {}, self._choice(panel.keys, job.scope, must_match=True)
        for number in np.unique(choice[choice >= 0]).tolist():
            model, leaves = self._branches[number], np.flatnonzero(choice == number)
            own = panel.select(leaves)
            refuse_if_too_wide(model, job, own, share=len(leaves) / (choice >= 0).sum())
            learnt, status = model.fit(job, own), np.zeros(panel.count, np.uint8)
            status[leaves] = learnt["status"]
            branches[number] = Branch(model, leaves, learnt | {"status": status})
        refit_jointly(list(branches.values()), job, panel)
        skipped = sum(branch.learnt["skipped"] for branch in branches.values())
        others = nested({f"formula{number}": branch.learnt for number, branch in branches.items() if number})
        return (branches[0].learnt if 0 in branches else {}) | others | {"skipped": np.array(skipped)}

    def predict(self, learnt: Arrays, job: Job, panel: Panel, rows: Rows, parts: bool = False) -> Forecast:
        if not self.joint:
            return super().predict(learnt, job, panel, rows, parts)
        choice, names = self._choice(panel.keys, job.scope)[rows.series], list(self.part_names(job.scope))
        # The engine adds the leaves up, once it has filled their holes and bounded them.
        point, status = np.where(choice < 0, 0, np.nan), np.full(len(rows), Status.OK, np.uint8)
        terms = np.zeros((len(rows), len(names) * parts))
        for number, branch in enumerate(self._branches):
            own, some = within(learnt, f"formula{number}") if number else learnt, np.flatnonzero(choice == number)
            if "status" in own:
                forecast = branch.predict(own, job, panel, rows[some], parts)
                point[some], status[some] = forecast.point, forecast.status
                if parts:
                    columns = [names.index(name) for name in branch.part_names(job.scope)]
                    terms[some[:, None], columns] = forecast.parts
        if not parts:
            return Forecast(point, status)
        sums = _summed(np.column_stack([np.nan_to_num(point), terms]), job, panel, rows)
        return Forecast(np.where(choice < 0, sums[:, 0], point), status, parts=sums[:, 1:])

    @property
    def _branches(self) -> list[Leafwise]:
        settings = self.model_dump(include=set(Additive.model_fields))
        formulas = (self.formula, *self.formulas.values())
        return [Leafwise.model_validate(settings | {"formula": formula}) for formula in formulas]

    def _choice(self, keys: pl.DataFrame, scope: Scope, must_match: bool = False) -> Array:
        """(S,) each leaf's formula: that of the node with the most keys, and then the last. -1 for an aggregate."""
        text, is_leaf = as_text(keys), are_leaves(keys)
        nodes = [(number, node, _node_keys(node, scope)) for number, node in enumerate(self.formulas, 1)]
        choice = np.where(is_leaf, 0, -1)
        for number, node, wanted in sorted(nodes, key=lambda one: len(one[2])):
            below = is_leaf & np.all([text[key].eq_missing(value).to_numpy() for key, value in wanted.items()], axis=0)
            if must_match and not below.any():
                key, value = list(wanted.items())[-1]
                hint = did_you_mean(value, text[key].drop_nulls().unique().sort())
                raise DataError(Problem("no-node", f"formulas names '{node}', but no series in training is. {hint}"))
            choice[below] = number
        return choice

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.formulas and not self.joint:
            raise SettingError("are for the nodes of a joint model. Add joint: true.", "formulas")
        if self.joint and (self.family, self.loss) != ("gaussian", "square"):
            raise SettingError("minimises squared errors. Remove family and loss, or joint.", "joint")
        return self


def _node_keys(node: str, scope: Scope) -> dict[str, str]:
    keys = scope.schema.keys
    pairs = [pair.partition("=") for pair in re.split(r",(?=[^,=]+=)", node)]
    for key, equals, _ in pairs:
        if not equals or key.strip() not in keys:
            hint = did_you_mean(key.strip(), keys) if equals else f"Write {keys[0]}={node}."
            raise SettingError(f"'{node}' does not name a node by its keys. {hint}", "formulas", node)
    return {key.strip(): value.strip() for key, _, value in pairs}


def _summed(terms: Array, job: Job, panel: Panel, rows: Rows) -> Array:
    tree = Hierarchy.of(panel.keys, job.scope.hierarchy)
    for sheet in sheets(rows, panel.count):
        for column in terms.T:
            column[sheet.rows] = sheet.gather(tree.sums(sheet.spread(column)))
    return terms
