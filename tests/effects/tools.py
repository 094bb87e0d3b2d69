"""Effects compiled from text, their bases as plain matrices, and fits through the public API."""

import numpy as np
import polars as pl

import tamcli
from tamcli.data.duration import Duration
from tamcli.data.schema import Schema
from tamcli.effects.formula import compile_formula
from tamcli.effects.inputs import Chunk
from tamcli.formula.scope import Scope

INPUTS = dict.fromkeys(["x", "u", "v", "g"], "known-future")
SCHEMA = {"time": "t", "target": "y", "inputs": INPUTS | {"price": "observed-past", "colour": "known-future"}}
SCOPE = Scope(Schema.model_validate(SCHEMA), Duration(1), 0, Duration.parse("1d"), frozenset({"colour"}))


def compiled(text):
    return compile_formula(f"y ~ {text}", SCOPE).effects[0]


class Term:
    """An effect that has learnt from the given columns, which make one cell."""

    def __init__(self, text, **columns):
        self.effect = compiled(text)
        self.columns = {
            variable: np.asarray(columns.get(str(variable), np.linspace(-1, 1, 101)), float)
            for variable in self.effect.inputs
        }
        self.ranges = {variable: (x.min()[None, None], x.max()[None, None]) for variable, x in self.columns.items()}
        self.learnt = self.effect.learn(self)
        self.width = self.effect.width(self.learnt)

    def levels(self, variable):
        return np.unique(self.columns[variable])

    def sample(self, variables):
        return np.array([np.interp(x := self.columns[v], [x.min(), x.max()], [-1, 1]) for v in variables])

    def chunk(self, *values, convert=np.asarray):
        columns = zip(self.effect.inputs, values, strict=True)
        ranges = {variable: tuple(map(convert, ends)) for variable, ends in self.ranges.items()}
        return Chunk({variable: convert(np.array([x], float)) for variable, x in columns}, ranges)

    def basis(self, *values, convert=np.asarray):
        """(n, width)"""
        out = convert(np.full((self.width, len(values[0])), np.nan))
        self.effect.fill(self.learnt, self.chunk(*values, convert=convert), out)
        return np.asarray(out).T

    @property
    def penalty(self):
        weights = self.effect.cell_penalty(self.learnt, self.ranges)
        return np.diag(weights) if weights.ndim == 1 else weights.reshape(self.width, self.width)


def forecast(formula, horizon, **columns):
    """Forecasts of the last rows of one series, or of each of several if the columns are (series, rows)."""
    columns = {name: np.atleast_2d(values).astype(float) for name, values in columns.items()}
    columns["y"][:, -horizon:] = np.nan
    series, time = np.indices(columns["y"].shape)
    frame = pl.DataFrame({name: values.ravel() for name, values in (columns | {"s": series, "t": time}).items()})
    return forecast_frame(formula, horizon, frame)["forecast"].to_numpy()


def forecast_frame(formula, horizon, frame):
    inputs = {name: kind for name, kind in INPUTS.items() if name in frame.columns}
    schema = {"time": "t", "target": "y", "series": ["s"], "inputs": inputs}
    spec = {"schema": schema, "horizon": horizon, "quantiles": [], "formula": f"y ~ {formula}"}
    return tamcli.predict(tamcli.fit(spec, frame), frame)


def dense_forecast(basis, penalty, y, horizon):
    """θ = (ΦᵀΦ + T·P)⁻¹ΦᵀY on all but the last rows, and then Φθ on those."""
    phi = np.column_stack([np.ones(len(y)), basis])
    train = phi[:-horizon]
    system = train.T @ train + len(train) * np.pad(penalty, (1, 0))
    return phi[-horizon:] @ np.linalg.lstsq(system, train.T @ y[:-horizon], rcond=1e-14)[0]


def rms(values):
    return np.sqrt(np.mean(np.square(values)))
