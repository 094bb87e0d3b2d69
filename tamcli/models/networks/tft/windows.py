"""Windows cut from a Panel.

Each position is encoded once, as of its own time, and a window is a range of positions up to its origin: so no window
can hold anything later, and none is stored. The decoder's columns come from a table of known-future inputs alone.
"""

import numpy as np

from tamcli.data.arrays import Array, Arrays, distinct, lookup
from tamcli.data.duration import DAY
from tamcli.data.panel import Panel
from tamcli.formula.calendar import Calendar
from tamcli.formula.history import Last
from tamcli.formula.job import Job
from tamcli.formula.rhythm import YEAR, value_at
from tamcli.formula.rows import Rows
from tamcli.formula.variables import Current, Static, Variable
from tamcli.models.networks.inputs import FEW_SERIES, declared_inputs, mean_and_spread, mean_of_known, series_scalings
from tamcli.models.networks.layers.transformer import Stretches
from tamcli.models.networks.tft.model import SEASONS_AVERAGED, Tft

_CYCLES = {"time_of_day": DAY, "day_of_week": 7 * DAY, "month": YEAR}
_LARGEST_INPUT, _LARGEST_TARGET = 8.0, 30.0


def learn_encoding(model: Tft, job: Job, panel: Panel, series_count: int) -> Arrays:
    """The calendar fields to use, each category's levels, and each number's scaling."""
    step, longest = job.grid.frequency.microseconds, panel.lengths.max()
    fields = [
        name for name, cycle in _CYCLES.items() if name in model.calendar and 0 < step < cycle <= step * longest / 2
    ]
    learnt = {"series": np.array(series_count), "calendar": np.array(fields, str)}
    sizes = [job.grid.steps(period) for period, _ in model.rhythm(job).seasons]
    learnt["seasons"] = np.array([size for size in sizes if model.seasonal and 2 * size <= longest], np.int64)
    for number, variable in enumerate(input_variables(job, learnt)):
        if job.scope.is_category(variable) or isinstance(variable, Calendar):
            learnt[f"seen{number}"] = distinct(_coarse(variable, variable.levels(panel, job.steps)))
        elif isinstance(variable, Static):
            mean, spread = mean_and_spread(panel.statics[variable.name])
            learnt[f"scalings{number}"] = np.array([[mean, spread or 1.0]])
        else:
            learnt[f"scalings{number}"] = series_scalings(panel, variable.sources[0], series_count)
    return learnt


def input_variables(job: Job, learnt: Arrays) -> list[Variable]:
    return [*declared_inputs(job.scope), *(Calendar(str(name)) for name in learnt["calendar"])]


def columns(job: Job, learnt: Arrays) -> dict[str, list[tuple[str, int]]]:
    """The name of each `static`, `past` and `future` variable, and its number of levels or 0."""
    target, count = job.scope.target, int(learnt["series"])
    found = {
        "static": [("series", count)] if 1 < count <= FEW_SERIES else [],
        "past": [(str(target), 0)],
        "future": [
            ("step", 0),
            *((f"seasonal({target}, {size}, {n})", 0) for n in (1, SEASONS_AVERAGED) for size in learnt["seasons"]),
        ],
    }
    for number, variable in enumerate(input_variables(job, learnt)):
        levels = max(1, len(learnt[f"seen{number}"])) if f"seen{number}" in learnt else 0
        for part in _parts(variable):
            found[part].append((variable.column or str(variable), levels))
    return found


class Windows:
    def __init__(self, model: Tft, job: Job, panel: Panel, learnt: Arrays) -> None:
        self.panel, self.steps, self.lookback = panel, np.array(job.steps), model.encoder_steps(job)
        # (steps, seasons, n) how far from the origin each step's phase was seen, newest first.
        sizes = learnt["seasons"][:, None]
        self.phases = -(-self.steps[:, None, None] % sizes) - sizes * np.arange(SEASONS_AVERAGED)
        series, times, count = panel.series, panel.times, int(learnt["series"])
        now = Rows(series, times, times)
        tables: dict[str, list[Array]] = {"static": [], "past": [], "future": []}
        if 1 < count <= FEW_SERIES:
            tables["static"].append(np.where(panel.ids < count, panel.ids, np.nan))
        for number, variable in enumerate(input_variables(job, learnt)):
            for part in _parts(variable):
                rows = Rows(np.arange(panel.count), panel.first, panel.first) if part == "static" else now
                # Once its time has come, an input is read as it turned out, not as it was issued.
                if part == "past" and isinstance(variable, Current):
                    values = value_at(variable.source, panel, rows, rows.time)
                else:
                    values = _coarse(variable, variable.read(panel, rows))
                tables[part].append(_encoded(values, learnt, number, panel.ids[rows.series]))
        self.target = np.append(Last(job.scope.target).read(panel, now), np.nan)
        self.static = _side_by_side(tables["static"], panel.count)
        self.past, self.future = (_side_by_side(tables[part], len(times)) for part in ("past", "future"))

    def cut(
        self, series: Array, origin: Array, level: Array, scale: Array, count: int = 1, spacing: int = 1
    ) -> Stretches:
        """`count` windows from each origin on, scaled as of that first origin."""
        scale = np.where(scale > 0, scale, np.nan)

        def scaled(positions: Array) -> Array:
            values = ((self.target[positions].T - level) / scale).T
            return np.arcsinh(values.clip(-_LARGEST_TARGET, _LARGEST_TARGET).astype(np.float32))

        history = self.positions(series, origin, np.arange(1 - self.lookback, (count - 1) * spacing + 1))
        past = np.concatenate([scaled(history)[..., None], self.past.take(history, 0)], -1)
        origins = spacing * np.arange(count)[:, None]
        ahead = self.future.take(self.positions(series, origin, origins + self.steps), 0)
        step = np.broadcast_to(np.linspace(-1, 1, len(self.steps), dtype=np.float32), ahead.shape[:-1])
        seasonal = scaled(self.positions(series, origin, origins[..., None, None] + self.phases))
        means = mean_of_known(np.moveaxis(seasonal, -1, 0))
        return Stretches(
            self.static[series, None],
            past,
            np.concatenate([step[..., None], seasonal[..., 0], means.astype(np.float32), ahead], -1),
            spacing,
        )

    def positions(self, series: Array, origin: Array, offsets: Array) -> Array:
        """(series, *offsets) positions in the Panel; -1, which reads as missing, outside the series."""
        series, origin = (column.reshape(-1, *[1] * offsets.ndim) for column in (series, origin))
        time = origin + offsets
        inside = (time >= self.panel.first[series]) & (time <= self.panel.last[series])
        return np.where(inside, self.panel.position(series, time), -1)


def _parts(variable: Variable) -> tuple[str, ...]:
    if isinstance(variable, Static):
        return ("static",)
    return ("past", "future") if isinstance(variable, Current | Calendar) else ("past",)


def _coarse(variable: Variable, values: Array) -> Array:
    """Times of day in half hours, since each level has its own embedding to learn."""
    return np.floor(2 * values) if variable == Calendar("time_of_day") else values


def _encoded(values: Array, learnt: Arrays, number: int, ids: Array) -> Array:
    if f"seen{number}" in learnt:
        level = lookup(learnt[f"seen{number}"], values)
        return np.where(level < 0, np.nan, level)
    mean, spread = learnt[f"scalings{number}"].take(ids, 0, mode="clip").T
    return np.nan_to_num((values - mean) / spread).clip(-_LARGEST_INPUT, _LARGEST_INPUT)


def _side_by_side(values: list[Array], length: int) -> Array:
    """A float32 table, with a last row of NaN."""
    table = np.full((length + 1, len(values)), np.nan, np.float32)
    for number, column in enumerate(values):
        table[:-1, number] = column
    return table
