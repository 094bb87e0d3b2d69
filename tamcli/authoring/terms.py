"""The terms that suit a data set, by what they read. `init` writes formulas from them, and `search` varies them."""

from dataclasses import dataclass

from tamcli.authoring.traits import YEAR, Column, Traits
from tamcli.data.duration import DAY, Duration
from tamcli.formula.parser import quoted
from tamcli.formula.rhythm import Rhythm

MAX_LEVELS = 200
"""A category with more would cost more than it tells."""


@dataclass(frozen=True)
class Terms:
    traits: Traits
    target: str
    """The left side, which the terms that read history repeat."""

    @classmethod
    def of(cls, traits: Traits, transform: str | None = None) -> "Terms":
        name = quoted(traits.panel.schema.target_name)
        return cls(traits, f"{transform}({name})" if transform else name)

    @property
    def rhythm(self) -> Rhythm:
        seasons = self.traits.seasons
        return Rhythm.of(self.traits.panel.grid, seasons[0] if seasons and not self.traits.step else None)

    def newest(self, count: int) -> list[str]:
        return [f"last({self.target}{f', {n}' if n > 1 else ''})" for n in range(1, count + 1)]

    def means(self) -> list[str]:
        short, long = self.rhythm.short, self.rhythm.long
        sizes = {6, short // 2, 2 * short, long // 2, long} - {short}
        return [
            f"mean({self.target}, {self.traits.span(size)})" for size in sorted(sizes) if 3 < size <= self.traits.length
        ]

    def seasons(self) -> list[str]:
        """The forecast time's phase in past seasons, and the origin's own, which says how unusual the origin is."""
        traits, terms = self.traits, []
        for i, season in enumerate(traits.seasons):
            size = traits.steps(season)
            count = min(traits.length // size, 4 if i or traits.step >= 7 * DAY else 7)
            terms += [f"seasonal({self.target}, {season})", f"seasonal({self.target}, {season}, {count})"]
            terms.append(f"last({self.target}, {size + 1})")
            if i or not traits.seasons[1:]:
                terms.append(f"mean({self.target}, {traits.span(count * size)})")
        return terms

    def extremes(self) -> list[str]:
        """Beside the means, they tell a spike from a new level."""
        short = self.traits.span(self.rhythm.short)
        return [f"{function}({self.target}, {short})" for function in ("min", "max")] + [f"ewm({self.target}, 2)"]

    def persistence(self) -> list[str]:
        """How long the newest value lasts depends on how usual it is for the time of day, and on where it came from."""
        newest, others = self.newest(1)[0], (self.seasons()[1], self.extremes()[-1])
        return [f"te(s({newest}, k=4), s({other}, k=4))" for other in others]

    def profile(self) -> list[str]:
        """For a model of each time of day."""
        y = self.target
        terms = [f"last({y})", f"mean({y}, 1d)", "day_of_week", f"te(day_of_week, seasonal({y}, 1d))"]
        terms += [f"seasonal({y}, 1w)", f"seasonal({y}, 1d, 7)", f"seasonal({y}, 1w, 4)"]
        if not self.traits.is_day_ahead:
            terms.append(f"te(s(step, k=3), last({y}))")
        if self.traits.years >= 2:
            terms += ["f(day_of_year, m=8, cyclic=True)", "trend"]
        if self.traits.panel.schema.holidays:
            terms += ["holiday"]
        for column in self.traits.columns:
            x = column.name
            if column.kind == "static":
                continue
            if column.kind == "observed-past" or column.is_category:
                terms += self._input(column)
            elif column.is_graded:
                terms += [f"s({x}, k=8)", f"s(ewm({x}, 12h), k=6)", f"s(lag({x}, 1d), k=6)", f"mean({x}, 1w)"]
                terms.append(f"last({x})")
            else:
                terms += [x, f"lag({x}, 1d)", f"lag({x}, 1w)"]
        return terms

    def calendar(self, with_clock: bool) -> list[str]:
        traits, terms = self.traits, []
        if with_clock and traits.panel.grid.is_sub_daily:
            terms.append(f"f(time_of_day, m={min(8, max(1, traits.panel.grid.season // 2))}, cyclic=True)")
        if 0 < traits.step < 4 * DAY and Duration(1, "w") in traits.seasons:
            terms.append("day_of_week")
        if traits.years >= 2 and traits.step < YEAR / 2:
            terms.append("month" if traits.panel.grid.frequency.months else "f(day_of_year, m=6, cyclic=True)")
        if traits.panel.schema.holidays and traits.step:
            terms += ["holiday"]
        return terms

    def inputs(self) -> list[str]:
        return [term for column in self.traits.columns for term in self._input(column)]

    def _input(self, column: Column) -> list[str]:
        traits, name = self.traits, column.name
        if column.is_category:
            return [name if column.kind != "observed-past" else f"last({name})"] if column.levels <= MAX_LEVELS else []
        if column.kind == "static":
            return [name]
        short = traits.span(self.rhythm.short)
        if column.kind == "observed-past":
            return [f"last({name})", f"mean({name}, {short})"]
        shape = "s({}, k=6)" if column.is_graded else "{}"
        terms = [shape.format(name)]
        # History already holds the input's past effect, so its past values are needed to take that out.
        terms.append(f"last({name})")
        terms += [f"seasonal({name}, {season})" for season in traits.seasons if traits.step < 7 * DAY]
        if traits.panel.grid.is_sub_daily and column.is_graded:
            terms += [shape.format(f"mean({name}, {short})"), f"mean({name}, {max(2, self.rhythm.short // 6)})"]
        elif not traits.panel.grid.is_sub_daily:
            terms += [f"lag({name}, 1)", f"mean({name}, {short})"]
        return terms
