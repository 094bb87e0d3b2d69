"""t(x, ...): the leaves of random trees."""

import math
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tamcli.data.arrays import Array, Arrays
from tamcli.effects import grids
from tamcli.effects.base import MAX_WIDTH, check_width
from tamcli.effects.inputs import Chunk, Survey
from tamcli.effects.namespace import like, namespace
from tamcli.effects.several import Joint

TIE = 1e-9
"""Thresholds are raised by this, so that rounding cannot move a value that lies on one to the other side."""


class Forest(Joint):
    """The arguments that `t` and `lt` share."""

    n_trees: int = Field(50, ge=1, le=1000)
    max_depth: int = Field(5, ge=1, le=12)
    max_leaves: int | None = Field(None, ge=2, le=MAX_WIDTH)
    sp_alpha: float = Field(0, ge=0, le=8)
    split_strategy: Literal["uniform", "quantile"] = "uniform"


class Trees(Forest):
    """Leaves that no point can reach, such as x < 1 and x > 2, get no column: on one input a tree has depth + 1.

    A tree is flat past the edge, so every `extrapolate` mode gives the same.
    """

    symbol = "t"

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.check_size(1)
        return self

    def check_size(self, columns_per_leaf: int) -> None:
        most = self.n_trees * int((self._even_splits() + 1).prod()) * columns_per_leaf
        check_width(most, "n_trees" if self.n_trees > 50 else "max_leaves" if self.max_leaves else "max_depth")

    def grow(self, sample: Array | None) -> list[grids.Grid]:
        """`sample` is (inputs, m), for thresholds at its quantiles."""
        random, even = np.random.default_rng(self.seed), self._even_splits()
        ordered = None if sample is None else np.sort(sample)

        def cuts(axis: int, count: int) -> Array:
            # One in each equal stretch, so that they never bunch. A lone tree has no others to fill its gaps.
            lone = np.arange(1, count + 1) / (count + 1)
            share = lone if self.n_trees == 1 else (np.arange(count) + random.random(count)) / max(1, count)
            found = 2 * share - 1 if ordered is None else np.unique(ordered[axis, (share * len(ordered.T)).astype(int)])
            return found[found < 1 - TIE] + TIE

        def splits() -> Array:
            if self.max_leaves or self.n_trees == 1:
                return random.permutation(even)
            return np.bincount(random.integers(len(even), size=self.max_depth), minlength=len(even))

        return [[cuts(axis, count) for axis, count in enumerate(splits())] for _ in range(self.n_trees)]

    def learn(self, survey: Survey) -> Arrays:
        by_quantile = self.split_strategy == "quantile"
        sample = survey.sample(self.inputs) if by_quantile or self.sp_alpha else None
        learnt = grids.index(self.grow(sample if by_quantile else None))
        if sample is not None and self.sp_alpha:
            leaves = [learnt[f"leaves{i}"][:, boxes] for i, boxes in enumerate(grids.boxes(learnt, list(sample)))]
            learnt["counts"] = np.bincount(np.concatenate(leaves, axis=None), minlength=self.width(learnt))
        return learnt

    def width(self, learnt: Arrays) -> int:
        return int(learnt["groves"][-1])

    def penalty(self, learnt: Arrays) -> Array:
        if not self.sp_alpha:
            return np.ones(self.width(learnt))
        return ((learnt["counts"] + 1) / learnt["counts"].mean()) ** -self.sp_alpha

    def tables(self, learnt: Arrays) -> list[Array]:
        tables = []
        for grove, (first, stop) in enumerate(pairwise(learnt["groves"])):
            leaves = learnt[f"leaves{grove}"]
            tables.append(np.zeros((stop - first, leaves.shape[1])))
            np.put_along_axis(tables[-1], leaves - first, self.n_trees**-0.5, axis=0)
        return tables

    def codes(self, learnt: Arrays, chunk: Chunk) -> Array:
        return grids.boxes(learnt, [chunk.scaled(variable) for variable in self.inputs])

    def fill(self, learnt: Arrays, chunk: Chunk, out: Array) -> None:
        xp, n = namespace(out), out.shape[1]
        out[:] = 0
        for grove, boxes in enumerate(self.codes(learnt, chunk)):
            places = xp.take(like(learnt[f"leaves{grove}"] * np.int64(n), out), boxes, axis=1)
            places += xp.arange(n, device=out.device)
            out.reshape(-1)[places] = self.n_trees**-0.5

    def _even_splits(self) -> Array:
        """(inputs,) the thresholds on each input when they are dealt in turn, which makes the most leaves."""
        count = len(self.inputs)
        if not self.max_leaves:
            return np.bincount(np.arange(self.max_depth) % count, minlength=count)
        sides = [int(self.max_leaves ** (1 / count) + 1e-9)] * count
        for axis in range(count):
            sides[axis] += math.prod(sides) // sides[axis] * (sides[axis] + 1) <= self.max_leaves
        return np.array(sides) - 1
