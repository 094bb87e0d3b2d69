"""n(x, ...): the last of some frozen random layers."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.base import Count
from tamcli.effects.inputs import Survey
from tamcli.effects.namespace import like, namespace
from tamcli.effects.several import Surface
from tamcli.settings import SettingError

SHARPNESS = 4.0
"""The typical length of a first-layer weight vector, so that a neuron turns within a quarter of the range."""
MAX_WEIGHTS = 10_000_000


class Neural(Surface):
    """It learns `weights{i}`, (n_neurons, inputs of the layer), and `biases{i}`, (n_neurons, 1), for each layer."""

    symbol = "n"

    n_neurons: Count = 500
    act: Literal["relu", "cos", "tanh"] = "relu"
    n_hidden_layers: int = Field(1, ge=1, le=16)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (weights := (self.n_hidden_layers - 1) * self.n_neurons**2) > MAX_WEIGHTS:
            message = f"this makes {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. Use fewer layers or neurons."
            raise SettingError(message, "n_hidden_layers")
        return self

    def learn(self, survey: Survey) -> Arrays:
        """Each neuron turns at a random point of the training box, so that none is dead or linear all over it."""
        random, size = np.random.default_rng(self.seed), self.n_neurons
        points = random.uniform(-1, 1, (len(self.inputs), size))
        learnt: Arrays = {}
        for layer in range(self.n_hidden_layers):
            gain = math.sqrt(2) if layer else SHARPNESS
            weights = random.normal(0, gain / math.sqrt(len(points)), (size, len(points)))
            phase = random.uniform(0, 2 * np.pi, (size, 1)) * (self.act == "cos")
            biases = phase - (weights * points.T).sum(1, keepdims=True)
            learnt |= {f"weights{layer}": weights, f"biases{layer}": biases}
            if layer + 1 < self.n_hidden_layers:
                points = self._activate(weights @ points + biases)
        return learnt

    def width(self, learnt: Arrays) -> int:
        return self.n_neurons

    def penalty(self, learnt: Arrays) -> Array:
        return np.ones(self.n_neurons)

    def basis(self, learnt: Arrays, z: Array, out: Array) -> None:
        xp = namespace(z)
        weights = np.hstack([learnt["weights0"], learnt["biases0"]])
        xp.matmul(like(weights, z), xp.concat([z, xp.ones_like(z[:1])]), out=out)
        for layer in range(1, self.n_hidden_layers):
            xp.add(like(learnt[f"weights{layer}"], z) @ self._activate(out), like(learnt[f"biases{layer}"], z), out=out)
        self._activate(out)
        out *= self.n_neurons**-0.5

    def slope(self, learnt: Arrays, z: Array, direction: Array) -> Array:
        for layer in range(self.n_hidden_layers):
            weights = like(learnt[f"weights{layer}"], z)
            before = weights @ z + like(learnt[f"biases{layer}"], z)
            direction = (weights @ direction) * self._derivative(before)
            z = self._activate(before)
        return direction * self.n_neurons**-0.5

    def _activate(self, values: Array) -> Array:
        """In place."""
        xp = namespace(values)
        if self.act == "relu":
            return xp.maximum(values, xp.zeros_like(values[:1]), out=values)
        if self.act == "tanh":
            return xp.tanh(values, out=values)
        # numpy's tan is vectorised where its cos is not.
        values *= 0.5
        xp.square(xp.tan(values, out=values), out=values)
        values += 1
        xp.reciprocal(values, out=values)
        values *= 2
        values -= 1
        return values

    def _derivative(self, values: Array) -> Array:
        xp = namespace(values)
        if self.act == "relu":
            return values > 0
        return 1 - xp.tanh(values) ** 2 if self.act == "tanh" else -xp.sin(values)
