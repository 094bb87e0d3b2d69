"""Backfitting: solve the additive model, train each `n()` term on its partial residuals, and solve again.

A trained term's last hidden layer is its basis. So each solve also refits the term's output weights, for every series
and group, and the result is an ordinary additive model.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from tamcli.data.arrays import Array, Arrays, lookup, within
from tamcli.data.panel import Panel
from tamcli.effects.formula import Formula, compile_formula
from tamcli.effects.inputs import Chunk
from tamcli.effects.linear import Linear
from tamcli.effects.neural import Neural
from tamcli.formula.calendar import Calendar
from tamcli.formula.grouping import Grouping
from tamcli.formula.job import Job
from tamcli.models.additive.design import Design
from tamcli.models.additive.families import FAMILIES
from tamcli.models.additive.losses import Huber, Likelihood, Loss, Square, robust_spread
from tamcli.models.additive.sample import Sample, Sampler
from tamcli.models.additive.scaling import Scaling
from tamcli.models.additive.terms import terms
from tamcli.models.forecast import Status
from tamcli.models.networks.inputs import affordable
from tamcli.models.networks.neural.model import NeuralAdditive
from tamcli.models.networks.neural.term import TermNetwork, Trained
from tamcli.models.networks.runtime import torch_threads
from tamcli.models.networks.training import Examples, Trainer
from tamcli.runtime.progress import task

_TRAINING_ROWS = 300_000
_TIME = Calendar("trend")


def backfit(model: NeuralAdditive, job: Job, panel: Panel) -> Arrays:
    formula = compile_formula(model.formula, job.scope)
    learnt = model.solve(formula, job, panel)
    if not len(learnt["cells"]):
        return learnt
    sample, age = _sample(model, formula, job, affordable(panel, model.seed), learnt)
    if not len(age):
        return learnt
    effects = {number: effect for number, effect in enumerate(formula.effects) if isinstance(effect, Neural)}
    networks = {
        number: TermNetwork(effect, within(learnt, f"effect{number}"), len(sample.counts)).to(job.device)
        for number, effect in effects.items()
    }
    curves: Arrays = {}
    turns = model.rounds * len(effects)
    with task("Training a network", turns) as advance, torch_threads(1):
        for turn, number in enumerate([*effects] * model.rounds):
            effect, network, key = effects[number], networks[number], f"curves/{formula.names[number]}"
            examples = _examples(_partial_residuals(model, formula, learnt, sample, number), effect, age)
            trainer = Trainer(network, examples, model, model.seed + turn, advance, model.seconds / turns)
            curves[key] = trainer.train(curves.get(key))
            trained = Trained(**dict(effect), layers=network.layers())
            formula = replace(formula, effects=(*formula.effects[:number], trained, *formula.effects[number + 1 :]))
            learnt = model.solve(formula, job, panel)
    return learnt | curves


def _sample(model: NeuralAdditive, formula: Formula, job: Job, panel: Panel, learnt: Arrays) -> tuple[Sample, Array]:
    """The additive model's training rows under its fitted ranges, and each one's age."""
    pooled, status = model.pool != "none", learnt["status"][panel.ids]
    scaling = Scaling.restore(formula, FAMILIES.get(model.family), job, learnt) if pooled else None
    timed = replace(formula, effects=(*formula.effects, Linear(inputs=(_TIME,))))
    sampler = Sampler(timed, model, job, Grouping.restore(formula.groups, learnt), scaling)
    sample = sampler.within(panel, _TRAINING_ROWS).read(panel, status == Status.OK, pooled)
    cell, time = lookup(learnt["cells"], sample.cells.ids), sample.values[_TIME]
    values = {variable: sample.values[variable] for variable in formula.inputs}
    weight = sample.by_row(cell >= 0) * (1.0 if sample.weight is None else sample.weight)
    sample = replace(sample, values=values, weight=weight + 1e-12, low=learnt["low"][cell], high=learnt["high"][cell])
    return sample, time.max(initial=-np.inf) - time


def _partial_residuals(model: NeuralAdditive, formula: Formula, learnt: Arrays, sample: Sample, number: int) -> Sample:
    """With, as its target, what the other terms leave: centred and scaled in each cell, under the loss's weights."""
    coefficients = learnt["coefficients"][lookup(learnt["cells"], sample.cells.ids), :1]
    design, ranges = Design.restore(formula, learnt), (sample.low, sample.high)
    fit, *parts = terms(design, sample.cells, sample.values, ranges, coefficients, sample.device, with_parts=True)
    loss: Loss = Square() if model.loss == "square" else Huber()
    if model.family in FAMILIES:
        loss = Likelihood(FAMILIES[model.family])
    sample = loss.working(sample, fit, robust_spread(sample, sample.target - fit))
    residual = sample.target - fit + parts[number]
    residual -= sample.by_row(sample.mean(residual))
    return replace(sample, target=residual / sample.by_row(np.sqrt(sample.mean(residual**2)) + 1e-150))


def _examples(sample: Sample, effect: Neural, age: Array) -> Examples:
    assert sample.weight is not None
    cell = sample.by_row(np.arange(len(sample.counts)))
    ranges = {one: (sample.low[cell, i, None], sample.high[cell, i, None]) for i, one in enumerate(sample.values)}
    position = effect.position(Chunk({one: sample.values[one][:, None] for one in effect.inputs}, ranges))
    evened = sample.weight / sample.by_row(sample.cells.reduce(np.add, sample.weight) / sample.cells.counts)
    z, y, weight = (
        torch.as_tensor(np.ascontiguousarray(array), dtype=torch.float32, device=sample.device)
        for array in (position.clip(-1, 1).T, sample.target, evened)
    )
    cells = torch.as_tensor(cell, device=sample.device)

    def loss(network: nn.Module, chosen: Array) -> Tensor:
        index = torch.as_tensor(chosen, device=sample.device)
        error: Tensor = network(z[index], cells[index]) - y[index]
        return (weight[index] * error**2).mean()

    return Examples(loss, age)
