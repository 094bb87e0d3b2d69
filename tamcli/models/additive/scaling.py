"""Each series on its own scale, as of each origin, so that series of any size and level can share coefficients.

The target and whatever reads its history are measured from its recent mean, in units of its recent mean absolute
change. Other inputs keep their units, unless their levels set the series apart, as the prices of different products
do: those are measured against their own recent mean.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tamcli.data.arrays import Array, Arrays
from tamcli.data.panel import Panel
from tamcli.effects.base import Effect
from tamcli.effects.categorical import Categorical
from tamcli.effects.formula import Formula
from tamcli.effects.tensor import Tensor
from tamcli.formula.job import Job
from tamcli.formula.rhythm import Rhythm
from tamcli.formula.rows import Rows
from tamcli.formula.scale import recent_change, recent_level
from tamcli.formula.variables import Source, Transformed, Variable
from tamcli.models.additive.families import Family
from tamcli.models.additive.reading import Reader
from tamcli.models.forecast import MIN_HISTORY

SCALE_SPANS = 4
"""The scale multiplies every effect, so it must be steadier than a network needs: this many of its windows."""
USUAL_CHANGES = 64
"""The usual change of all the series counts for as much as this many of a series' own."""
LEAST_PEERS = 8
EXTREME = 20.0
"""A row with a value further than this many scales from its level weighs as if it were this far."""
APART = 0.3
"""An input sets series apart if their means spread by this much of its spread inside a series."""
SIGNED_SHARE = 0.1
FLAG_SHARE = 0.25
"""An input that is 0 this often is a flag or a dose, whose 0 means the same everywhere."""


@dataclass(frozen=True)
class Yardstick:
    """(n,) each: a value is level + scale·z. The scale is 0 where nothing has moved; the level NaN before any value."""

    level: Array
    scale: Array

    @cached_property
    def per_scale(self) -> Array:
        return 1 / np.where(self.scale > 0, self.scale, np.inf)

    def measure(self, values: Array) -> Array:
        return (values - self.level) * self.per_scale


@dataclass(frozen=True)
class Scaled:
    values: dict[Variable, Array]
    target: Yardstick
    eta: Yardstick
    """Turns Φθ into η: it is the target's own, except under a family."""
    filled: Array
    """(n,) where history was too short for a variable, which was taken to be at its level."""


@dataclass(frozen=True)
class Scaling:
    formula: Formula
    family: Family | None
    rhythm: Rhythm
    relative: Array
    """(sources,) which are measured against their own past."""
    usual: Array
    """(sources,) the usual change as a share of the level, which stands in while a series is too young to say."""
    leans: Array
    """(sources,) whether the series agree on that share well enough for older ones to lean on it too."""

    @classmethod
    def learn(cls, formula: Formula, family: Family | None, job: Job, panel: Panel) -> Self:
        sources, name = _sources(formula), formula.target.name
        relative = [source.name == name or _sets_apart(source, panel) for source in sources]
        usual, leans = zip(
            *(_usual_change(one, panel) if one.name == name else (0, False) for one in sources), strict=True
        )
        return cls(formula, family, Rhythm.of(job.grid), np.array(relative), np.array(usual, float), np.array(leans))

    @classmethod
    def restore(cls, formula: Formula, family: Family | None, job: Job, learnt: Arrays) -> Self:
        return cls(formula, family, Rhythm.of(job.grid), learnt["relative"], learnt["usual"], learnt["leans"])

    def arrays(self) -> Arrays:
        return {"relative": self.relative, "usual": self.usual, "leans": self.leans}

    @staticmethod
    def lookback(formula: Formula, job: Job) -> int:
        rhythm = Rhythm.of(job.grid)
        return SCALE_SPANS * rhythm.long + rhythm.season + 1 + max(source.delay for source in _sources(formula))

    @cached_property
    def rescaled(self) -> dict[Variable, Source]:
        """The variables that do not keep their units, and the source whose yardstick each takes."""
        relative = {source for source, moves in zip(_sources(self.formula), self.relative, strict=True) if moves}
        units = {variable: _units(variable) for variable in _numbers(self.formula)}
        return {variable: source for variable, source in units.items() if source and source in relative} | {
            variable: self.formula.target for variable in self._offsets if not self.family
        }

    def apply(self, reader: Reader, values: dict[Variable, Array]) -> Scaled:
        origins, of_row = reader.origins
        target, values, filled = self.formula.target, dict(values), np.zeros(len(reader.rows), bool)
        yardsticks = {}
        for source in {target, *self.rescaled.values()}:
            level, scale = (self._of_target if source.name == target.name else self._of_input)(
                source, reader.panel, origins
            )
            yardsticks[source] = Yardstick(level[of_row], scale[of_row])
        for variable, source in self.rescaled.items():
            yardstick = yardsticks[source]
            if self.family and variable in self._offsets:
                yardstick = Yardstick(yardstick.level, np.ones(len(filled)))
            lacking = np.isnan(values[variable]) if not variable.lookback(reader.panel.grid) else False
            values[variable] = column = yardstick.measure(values[variable])
            if np.isnan(column.sum()):
                unknown = np.isnan(column) & ~np.asarray(lacking)
                column[unknown] = 0
                filled |= unknown
        own = yardsticks[target]
        if not self.family:
            return Scaled(values, own, own, filled)
        mean = self._mean(reader.panel, origins)[of_row]
        spread = np.sqrt(self.family.variance(mean) + own.scale**2)
        # A series that has not moved stays where it is, but a run of zeros is only what a rare event looks like.
        moves = (own.scale > 0) | (self.family.slope(own.level) == 0)
        return Scaled(values, Yardstick(mean, spread), Yardstick(self.family.link(mean), 1.0 * moves), filled)

    def weights(self, scaled: Scaled, target: Array) -> Array | None:
        """(n,) for training, or None if all are 1. They keep a jump after a calm stretch from deciding the whole model
        and, under a family, a series that varies more than its family says from outweighing the others."""
        largest = np.fmax(EXTREME, abs(scaled.target.measure(target)))
        for variable in self.rescaled:
            np.fmax(largest, abs(scaled.values[variable]), out=largest)
        if self.family:
            return self.family.variance(scaled.target.level) * (scaled.target.per_scale * EXTREME / largest) ** 2
        return (EXTREME / largest) ** 2 if largest.max(initial=0) > EXTREME else None

    def _of_target(self, source: Source, panel: Panel, rows: Rows) -> tuple[Array, Array]:
        rhythm, window = self.rhythm, SCALE_SPANS * self.rhythm.long
        level = recent_level(source, panel, rows, rhythm.short)
        change = recent_change(source, panel, rows, window)
        if rhythm.season > 1:
            seasonal = recent_change(source, panel, rows, window, rhythm.season)
            change = np.where(np.isnan(seasonal), change, (change + seasonal) / 2)
        # Few changes give a noisy scale, so it leans towards the usual one: wholly at first, later as a bounded factor.
        count = np.clip(rows.origin - panel.first[rows.series], 0, window) * ~np.isnan(change)
        number, own = _sources(self.formula).index(source), np.minimum(count / MIN_HISTORY, 1)
        usual = self.usual[number] * _size(source, level)
        scale = own * np.nan_to_num(change) + (1 - own) * usual
        if self.leans[number]:
            lean = np.minimum(USUAL_CHANGES / (USUAL_CHANGES + count), 0.5)
            scale *= np.clip(usual / (scale + 1e-150), 1 / 4, 4) ** lean
        return level, np.where(scale > 1e-12 * abs(level), scale, 0)

    def _of_input(self, source: Source, panel: Panel, rows: Rows) -> tuple[Array, Array]:
        level = recent_level(source, panel, rows, self.rhythm.long)
        sizes = replace(panel, columns={source.name: _size(source, source.values(panel))})
        return level, recent_level(replace(source, transforms=()), sizes, rows, self.rhythm.long)

    def _mean(self, panel: Panel, rows: Rows) -> Array:
        """Recent, and inside the family's domain. Counts are few, so the longer window has a say too."""
        assert self.family
        short, long = (recent_level(self.formula.target, panel, rows, n) for n in (self.rhythm.short, self.rhythm.long))
        count = np.clip(rows.origin - panel.first[rows.series] + 1, 1, self.rhythm.long)
        total, extra = self.family.prior
        mean = (count * (short + long) / 2 + total) / (count + extra)
        return np.where(self.family.allows(short) & self.family.allows(long), mean, np.nan)

    @cached_property
    def _offsets(self) -> list[Variable]:
        return [effect.inputs[0] for effect in self.formula.effects if effect.fixed]


def _units(variable: Variable) -> Source | None:
    """The column, with its transforms, whose units a variable is in."""
    if isinstance(variable, Transformed):
        inner = _units(variable.inner)
        return inner and replace(inner, transforms=(*inner.transforms, variable.transform))
    return variable.sources[0] if variable.sources else None


def margins(effects: Sequence[Effect]) -> Iterator[Effect]:
    """The effects, with each `te` opened up."""
    for effect in effects:
        yield from margins(effect.margins) if isinstance(effect, Tensor) else [effect]


def _numbers(formula: Formula) -> list[Variable]:
    """The inputs that no effect needs in their own units."""
    kept = {
        variable
        for effect in margins(formula.effects)
        if isinstance(effect, Categorical) or effect.has_units or getattr(effect, "cyclic", False)
        for variable in effect.inputs
    }
    return [variable for variable in formula.inputs if variable not in kept]


def _sources(formula: Formula) -> list[Source]:
    return list(dict.fromkeys([formula.target, *filter(None, map(_units, _numbers(formula)))]))


def _size(source: Source, values: Array) -> Array:
    """What a change is a share of. A change in a logarithm is a share already."""
    return 1 + 0 * values if set(source.transforms) - {"sqrt"} else abs(values)


def _means(panel: Panel, values: Array) -> Array:
    """(S,) of the known values; NaN if there are none."""
    known = ~np.isnan(values)
    counts = panel.reduce(np.add, known, 0)
    return panel.reduce(np.add, np.where(known, values, 0), 0.0) / np.where(counts > 0, counts, np.nan)


def _usual_change(source: Source, panel: Panel) -> tuple[float, bool]:
    """As a share of the size, and whether the series agree on it. The level of a signed target is no size."""
    values = source.values(panel)
    changes = abs(np.diff(values, prepend=np.nan))
    changes[panel.starts[:-1][panel.lengths > 0]] = np.nan
    change, size = _means(panel, changes), _means(panel, _size(source, values))
    moving = (change > 0) & (size > 0)
    if not moving.any() or (not source.transforms and min(np.mean(values < 0), np.mean(values > 0)) > SIGNED_SHARE):
        return 0.0, False
    shares = change[moving] / size[moving]
    agree = len(shares) >= LEAST_PEERS and np.log(shares).std() <= np.log(change[moving]).std() + 1e-9
    return float(np.median(shares)), bool(agree)


def _sets_apart(source: Source, panel: Panel) -> bool:
    values = source.values(panel)
    if panel.count < 2 or (np.mean(values == 0) > FLAG_SHARE and not source.transforms):
        return False
    means = _means(panel, values)
    inside = _means(panel, abs(values - np.repeat(means, panel.lengths)))
    # An input that stands still in most series describes them, as a static one does.
    varies = inside > 1e-9 * abs(means)
    if varies.sum() < max(2, (~np.isnan(means)).sum() / 2) or np.isin(values[~np.isnan(values)], (0, 1)).all():
        return False
    between = np.median(abs(means[varies] - np.median(means[varies])))
    return bool(between > APART * np.median(inside[varies]))
