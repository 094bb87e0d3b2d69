"""Scoring formulas on cached Gram blocks: a new formula costs only the blocks of its new terms, and a few solves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tamcli.authoring.folds import Folds
from tamcli.authoring.vocabulary import Term, spelt
from tamcli.data.arrays import Array, starts_of
from tamcli.effects.formula import compile_formula
from tamcli.effects.inputs import Chunk
from tamcli.models.additive.algebra import residual_squares, solution
from tamcli.models.additive.design import Design, Penalty
from tamcli.models.additive.normal import Normal
from tamcli.models.additive.solve import Solution, solve

CACHED_VALUES = 40_000_000
PER_TERM, PER_COLUMN = 6e-4, 3e-5
"""The share by which each must cut the error to earn its place."""
_INTERCEPT, _TARGET = ("1",), ("~",)


@dataclass(frozen=True)
class _Columns:
    """A term's basis, in the eigenbasis of its penalty."""

    basis: Array
    """(C, width, R)"""
    diagonal: Array
    block: Array
    """(width,) which of the term's λ each column takes."""
    strength: Array
    """The λ that the term fixes, or NaN."""


@dataclass(frozen=True)
class Scored:
    terms: tuple[Term, ...]
    error: float
    """The validation MAE, over seasonal naive's."""
    width: int
    strengths: dict[Term, Array]
    residuals: Array
    """(C, R) of the later fold's model."""
    weakest: list[Term]
    """The terms, from the one that does least for its width."""

    @property
    def cost(self) -> float:
        return self.error * (1 + PER_TERM * len(self.terms) + PER_COLUMN * self.width)


class Arena:
    def __init__(self, folds: Folds, target: str) -> None:
        self.folds, self.target = folds, target
        self.weight = folds.present * 1.0
        self.counts = np.cumsum([folds.present[:, some].sum(1) for some in folds.segments[:2]], axis=0)
        self.evaluations = 0
        self._trained = slice(folds.segments[1].stop)
        values = {variable: column[:, self._trained].copy() for variable, column in folds.chunk.values.items()}
        self._training_chunk = Chunk(values, folds.chunk.ranges)
        self._widths: dict[Term, int] = {}
        self._grams: dict[tuple[Term, Term], Array] = {}
        plain = (np.zeros(1), np.zeros(1, np.int64), np.zeros(1))
        self._columns: dict[Term, _Columns] = {
            _INTERCEPT: _Columns(np.ones_like(folds.target)[:, None], *plain),
            _TARGET: _Columns(folds.target[:, None], *plain),
        }

    def temper(self, residuals: Array) -> None:
        """Weigh rows as Huber's loss would at these residuals."""
        size = abs(residuals)
        threshold = max(
            float(np.median(size[self.folds.present])), 0.25 * float(size[self.folds.present].mean()), 1e-12
        )
        self.weight = self.folds.present * threshold / np.maximum(size, threshold)
        self._grams.clear()

    def width(self, term: Term) -> int:
        if term not in self._widths:
            self._widths[term] = self._design(term).width - 1
        return self._widths[term]

    def score(self, terms: Sequence[Term], strengths: dict[Term, Array]) -> Scored:
        """Penalties start from `strengths`, a relative's, and are refined on the later fold's training rows."""
        self.evaluations += 1
        order = [_INTERCEPT, *terms, _TARGET]
        columns = [self._basis(term) for term in order]
        edges = starts_of([own.basis.shape[1] for own in columns]).tolist()
        spans = [slice(*edges[i : i + 2]) for i in range(len(order))]
        gram = np.empty((2, len(self.weight), edges[-1], edges[-1]))
        for i, one in enumerate(order):
            for j in range(i + 1):
                gram[..., spans[i], spans[j]] = block = self._gram(one, order[j])
                gram[..., spans[j], spans[i]] = block.mT
        penalty, blocks = _penalty(columns[:-1])
        known = [strengths[term] for term in terms if term in strengths]
        start = np.hstack([np.zeros((len(self.weight), 1)), *known]) if len(known) == len(terms) else None
        later = self._solve(penalty, gram[1], self.counts[1], start, 6 if start is None else 1)
        earlier = self._solve(penalty, gram[0], self.counts[0], later.strength, 0)
        coefficients = np.stack([earlier.coefficients, later.coefficients], axis=1)
        fitted = sum(coefficients[..., span] @ own.basis for span, own in zip(spans, columns[:-1], strict=False))
        first, residuals = (self.folds.target[:, None] - fitted).transpose(1, 0, 2)
        errors = residuals.copy()
        errors[:, self.folds.segments[1]] = first[:, self.folds.segments[1]]
        chosen = {term: later.strength[:, some] for term, some in zip(terms, blocks[1:], strict=True)}
        # A term's variance over the training rows, for each column that it takes.
        yields = {
            term: float(np.var(later.coefficients[:, None, span] @ own.basis[..., ::4], axis=-1).mean())
            / (10 + len(own.block))
            for term, span, own in zip(terms, spans[1:], columns[1:], strict=False)
        }
        return Scored(
            tuple(terms), self._error(errors), edges[-2], chosen, residuals, sorted(terms, key=yields.__getitem__)
        )

    def promise(self, term: Term, residuals: Array) -> float:
        """The share of the training residuals that the term alone explains, beyond chance. Nothing is cached."""
        self.evaluations += 1
        design = self._design(term)
        flat = np.empty((design.width + 1, *self.weight[:, self._trained].shape))
        design.fill(self._training_chunk, flat.reshape(len(flat), -1))
        flat[-1] = residuals[:, self._trained]
        stack = np.multiply(flat, np.sqrt(self.weight[:, self._trained]), dtype=np.float32).transpose(1, 0, 2)
        gram = (stack @ stack.mT).astype(np.float64)
        mass = gram.diagonal(0, 1, 2)[:, :-1]
        ridge = 0.05 * mass[:, 1:].mean(1, keepdims=True) + 1e-12
        total = np.maximum(gram[:, -1, -1], 1e-300)
        explained = 1 - residual_squares(gram, solution(gram, ridge + 0 * mass)) / total
        return float(np.mean(explained - (mass / (mass + ridge)).sum(1) / self.counts[1]))

    def strength(self, term: Term, residuals: Array) -> Array:
        """(C, blocks) the penalties that suit the term alone on these residuals."""
        columns = [self._basis(_INTERCEPT), self._basis(term)]
        stack = np.concatenate([*(own.basis for own in columns), residuals[:, None]], axis=1)[..., self._trained]
        stack *= np.sqrt(self.weight[:, None, self._trained])
        return self._solve(_penalty(columns)[0], stack @ stack.mT, self.counts[1], None, 3).strength[:, 1:]

    def forget_all_but(self, terms: Iterable[Term]) -> None:
        held = [*(own.basis for own in self._columns.values()), *self._grams.values()]
        if sum(array.size for array in held) > CACHED_VALUES:
            kept = {_INTERCEPT, _TARGET, *terms}
            self._columns = {term: own for term, own in self._columns.items() if term in kept}
            self._grams = {pair: gram for pair, gram in self._grams.items() if kept.issuperset(pair)}

    def _error(self, errors: Array) -> float:
        """With or without a tracked level, whichever is less: slow drift is for a layer to follow."""
        flat, worth = np.append(errors, 0), self.folds.worth.ravel()
        return float(min(abs(flat[:-1]) @ worth, abs(flat[:-1] - flat[self.folds.recent].mean(0)) @ worth))

    def _solve(self, penalty: Penalty, gram: Array, counts: Array, start: Array | None, steps: int) -> Solution:
        # Rows drawn at random are as good as independent, so they are their own runs.
        return solve(penalty, Normal(gram, gram, counts), self.folds.owner, start, steps)

    def _design(self, term: Term) -> Design:
        survey = self.folds.survey
        formula = compile_formula(f"{self.target} ~ {spelt(term)}", survey.job.scope)
        return Design(formula, [effect.learn(survey) for effect in formula.effects])

    def _basis(self, term: Term) -> _Columns:
        if term not in self._columns:
            design = self._design(term)
            flat, penalty = np.empty((design.width, self.weight.size)), design.penalty
            design.fill(self.folds.chunk, flat)
            for some, vectors in penalty.rotations:
                flat[some] = vectors.T @ flat[some]
            basis = flat[1:].reshape(-1, *self.weight.shape).transpose(1, 0, 2)
            self._columns[term] = _Columns(
                basis, penalty.diagonal[1:], np.maximum(penalty.block[1:] - 1, 0), penalty.strength[1:]
            )
        return self._columns[term]

    def _gram(self, one: Term, other: Term) -> Array:
        """(2, C, width, width) over each fold's training rows."""
        if (one, other) not in self._grams:
            left, right = self._basis(one).basis, self._basis(other).basis
            if (other, one) in self._grams or left.shape[1] > right.shape[1]:
                return self._gram(other, one).mT
            parts = [
                (left[..., some] * self.weight[:, None, some]) @ right[..., some].mT for some in self.folds.segments[:2]
            ]
            self._grams[one, other] = np.cumsum(parts, axis=0)
        return self._grams[one, other]


def _penalty(columns: Sequence[_Columns]) -> tuple[Penalty, list[slice]]:
    """Of these terms side by side, and where each term's λ lie."""
    edges = starts_of([len(own.strength) for own in columns]).tolist()
    block = np.concatenate([own.block + edge for own, edge in zip(columns, edges, strict=False)])
    diagonal, strength = (np.concatenate([getattr(own, name) for own in columns]) for name in ("diagonal", "strength"))
    return Penalty([], diagonal, block, strength, []), [slice(*edges[i : i + 2]) for i in range(len(columns))]
