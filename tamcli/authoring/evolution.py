"""A population of formulas that share one way of pooling and grouping."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations
from random import Random
from typing import Any

from tamcli.authoring.arena import Arena, Scored
from tamcli.authoring.vocabulary import Term, Vocabulary, spelt
from tamcli.data.arrays import Array

MAX_TERMS = 40
PROPOSALS, ADOPTED = 6, 0.25
"""For each member of the population, in a generation: the terms that are screened, and those that are then tried."""


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Layout:
    pool: str
    groups: str

    def settings(self, target: str, terms: Sequence[Term]) -> dict[str, Any]:
        formula = f"{target} ~ {' + '.join(map(spelt, terms)) or 1}" + (f" | {self.groups}" if self.groups else "")
        return {"formula": formula} | ({} if self.pool == "none" else {"pool": self.pool, "loss": "huber"})


class Island:
    """Mutation is guided: many new terms are screened against the best formula's residuals, and few are tried."""

    def __init__(
        self,
        layout: Layout,
        arena: Arena,
        vocabulary: Vocabulary,
        size: int,
        widest: int,
        seed: int,
        starts: Sequence[Sequence[Term]],
    ) -> None:
        self.layout, self.arena, self.vocabulary, self.size, self.widest = layout, arena, vocabulary, size, widest
        self.random = Random(seed)
        if layout.pool != "none":
            arena.temper(arena.score(starts[0], {}).residuals)
        self.population = sorted((arena.score(terms, {}) for terms in starts), key=lambda one: one.cost)
        self.tried = {frozenset(one.terms) for one in self.population}
        self.agenda: list[Term] = []
        self.hopeful: list[Term] = []

    @property
    def best(self) -> Scored:
        return self.population[0]

    def advance(self, visitors: Sequence[Term], check_time: Callable[[], None]) -> None:
        """One generation. If `check_time` raises, the population stays as it was."""
        leader, children = self.best, []
        promises = {}
        for term in dict.fromkeys([*self.hopeful, *visitors, *self._proposals()]):
            check_time()
            if term not in leader.terms and self.arena.width(term) <= self.widest / 2:
                promises[term] = self.arena.promise(term, leader.residuals)
        ranked = sorted((term for term in promises if promises[term] > 0), key=lambda term: -promises[term])
        adopted = max(2, int(ADOPTED * self.size))
        for term in ranked[:adopted]:
            check_time()
            # A finer version of a term takes its place.
            others = [own for own in leader.weakest if self._variables(own) != self._variables(term)]
            while others and (len(others) >= MAX_TERMS or sum(map(self.arena.width, [*others, term])) > self.widest):
                others.pop(0)
            terms = [*(own for own in leader.terms if own in others), term]
            if child := self._try(terms, leader.strengths | {term: self.arena.strength(term, leader.residuals)}):
                children.append(child)
                leader = min(leader, child, key=lambda one: one.cost)
        for _ in range(self.size):
            check_time()
            parent = leader if self.random.random() < 0.5 else self._tournament()
            if child := self._try(*self._offspring(parent)):
                children.append(child)
                leader = min(leader, child, key=lambda one: one.cost)
        self.hopeful = ranked[adopted : 2 * adopted]
        self.population = sorted([*self.population, *children], key=lambda one: one.cost)[: self.size]
        self.arena.forget_all_but(term for one in self.population for term in one.terms)

    def _try(self, terms: Sequence[Term], strengths: dict[Term, Array]) -> Scored | None:
        terms = list(dict.fromkeys(terms))
        if frozenset(terms) in self.tried or len(terms) > MAX_TERMS or sum(map(self.arena.width, terms)) > self.widest:
            return None
        self.tried.add(frozenset(terms))
        return self.arena.score(terms, strengths)

    def _offspring(self, parent: Scored) -> tuple[list[Term], dict[Term, Array]]:
        random, terms, strengths = self.random, list(parent.terms), dict(parent.strengths)
        move = random.choices(["drop", "reshape", "cross"], [4, 4, 1])[0] if terms else "cross"
        if move == "cross":
            mate = self._tournament()
            either = dict.fromkeys([*terms, *mate.terms])
            return [
                t for t in either if (t in terms and t in mate.terms) or random.random() < 0.6
            ], mate.strengths | strengths
        old = parent.weakest[int(len(terms) * random.random() ** 2)]
        terms.remove(old)
        if move == "reshape" and (new := self._reshaped(old)) != old and self.arena.width(new) <= self.widest:
            terms.append(new)
            if new not in strengths:
                # Its penalties are first judged on all that there is to explain, which errs on the side of freedom.
                strengths[new] = self.arena.strength(new, self.arena.folds.target)
        return terms, strengths

    def _reshaped(self, term: Term) -> Term:
        at = self.random.randrange(len(term))
        ladder = self.vocabulary.ladder_of.get(term[at], [term[at]])
        rung = min(max(ladder.index(term[at]) + self.random.choice([-1, 1]), 0), len(ladder) - 1)
        return (*term[:at], ladder[rung], *term[at + 1 :])

    def _proposals(self) -> list[Term]:
        """Most come from a list of all single effects and pairs of drivers; the rest cross what is there already."""
        count, random, shapes = PROPOSALS * self.size, self.random, self.vocabulary.shapes
        self.agenda = self.agenda or self._agenda()
        proposals, self.agenda = self.agenda[: 3 * count // 4], self.agenda[3 * count // 4 :]
        barred = {shape for name in self.vocabulary.drifting for shape in shapes[name]}
        margins = [margin for term in self.best.terms for margin in term if margin not in barred]
        for _ in range(count // 4 if margins and shapes else 0):
            partner = random.choice(shapes[random.choice(self.vocabulary.drivers or list(shapes))][:2])
            pair = (random.choice(margins), partner if random.random() < 0.7 else random.choice(margins))
            if len(self._variables(pair)) == 2 and partner not in barred:
                proposals.append(pair)
        return proposals

    def _agenda(self) -> list[Term]:
        """A fine pattern shows no trace in a coarse basis, so each pair is tried at several resolutions."""
        shapes = self.vocabulary.shapes
        singles: list[Term] = [
            (shape,) for ladder in shapes.values() for shape in dict.fromkeys([*ladder[:3:2], ladder[-1]])
        ]
        pairs: list[Term] = []
        for one, other in permutations(self.vocabulary.drivers[:20], 2):
            coarse = shapes[one][min(1, len(shapes[one]) - 1)]
            pairs += [(coarse, fine) for fine in dict.fromkeys([shapes[other][:3][-1], shapes[other][:5][-1]])]
        self.random.shuffle(singles)
        self.random.shuffle(pairs)
        return singles + pairs

    def _variables(self, term: Term) -> frozenset[str]:
        return frozenset(self.vocabulary.ladder_of.get(margin, [margin])[0] for margin in term)

    def _tournament(self) -> Scored:
        return min(self.random.choices(self.population, k=2), key=lambda one: one.cost)
