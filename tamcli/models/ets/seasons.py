"""Seasonal effects by classical decomposition, with each harmonic shrunk by how well it repeats."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array, batches, run_starts
from tamcli.data.duration import Duration
from tamcli.data.grid import Grid
from tamcli.data.panel import Panel
from tamcli.models.ets.windows import moving_average, ratio, read_windows, running_totals

CYCLES = 8
MIN_WINDOW = 144
DECAY = 0.75
"""The weight of a cycle beside the one after it."""
DOUBT = 1.3
"""A harmonic is dropped unless its power is this many times the noise's."""
MIN_INDEX = 0.5
"""Dividing by a smaller seasonal index would blow the noise up."""
CELLS = 50_000
"""The window values worked on at once, to stay in cache."""


@dataclass(frozen=True)
class Season:
    grid: Grid
    period: Duration

    @property
    def size(self) -> int:
        return self.grid.steps(self.period)

    @property
    def window(self) -> int:
        return max(CYCLES * self.size, MIN_WINDOW)

    def stride(self, seasons: Sequence["Season"]) -> int:
        """A long season is estimated at every so many steps, and nearby origins share the estimate.

        A week corrects the day that it repeats, so they must be estimated at the same times.
        """
        size = min(other.size for other in seasons if self.size % other.size == 0)
        return size // 4 if size > 12 else 1

    def slot(self, time: Array) -> Array:
        """A clock on which every cycle has `size` slots, through clock changes, leap days and 53-week years."""
        if self.grid.varies(self.period) and not self.period.months:
            low = time.min()
            return (self.grid.local(np.arange(low, time.max() + 1)) // self.grid.stride)[time - low]
        steps = self.period.in_steps(self.grid.frequency)
        return time if steps == self.size else np.floor(time * (self.size / steps)).astype(np.int64)

    def profile(self, values: Array, time: Array, relative: Array, shorter: Array) -> Array:
        """(n, size) each phase's departure from the trend and the `shorter` seasons' effect, in (n, L) windows."""
        count, size = len(values), self.size
        if values.shape[1] <= size:
            return np.zeros((count, size))
        known, trend = ~np.isnan(values), moving_average(values, size)
        unit = np.where(relative[:, None], np.maximum(trend, 0), 1) * known
        departure = np.where(known, values - trend - unit * shorter, 0)
        slot = self.slot(time)
        age = np.maximum(slot[:, -1:] - slot, 0) // size
        shape = (count, int(age.max()) + 1, size)
        cell = ((np.arange(count)[:, None] * shape[1] + age) * size + slot % size).ravel()
        departure, unit = (
            np.bincount(cell, part.ravel(), np.prod(shape)).reshape(shape)
            for part in (departure, unit * divisor(shorter, relative))
        )
        return _shrunk_mean(ratio(departure, unit), unit * DECAY ** np.arange(shape[1])[:, None])


def seasonal_effect(
    seasons: Sequence[Season], panel: Panel, series: Array, origin: Array, relative: Array, time: Array
) -> Array:
    """What the seasons add at (n, T) times, as known at each origin: a share of the level where `relative`."""
    effect = np.zeros(time.shape)
    for i, season in enumerate(seasons):
        anchor = origin - origin % season.stride(seasons)
        heads = run_starts(series, anchor, relative)
        profiles = np.empty((len(heads), season.size))
        for some in batches(np.minimum(panel.lengths[series[heads]], season.window) + 1, CELLS):
            whose, end, is_relative = series[heads[some]], anchor[heads[some]], relative[heads[some]]
            values, past = read_windows(panel, whose, end, season.window)
            shorter = seasonal_effect(seasons[:i], panel, whose, end, is_relative, past)
            profiles[some] = season.profile(values, past, is_relative, shorter)
        shared = np.repeat(np.arange(len(heads)), np.diff(heads, append=len(series)))
        effect += divisor(effect, relative) * profiles[shared[:, None], season.slot(time) % season.size]
    return np.where(relative[:, None], np.maximum(effect, -1), effect)


def divisor(effect: Array, relative: Array) -> Array:
    """How many times its usual size the noise is taken to be under a seasonal effect."""
    return np.where(relative[:, None], np.maximum(1 + effect, MIN_INDEX), 1)


def _shrunk_mean(cycles: Array, weight: Array) -> Array:
    """(n, size) the weighted mean of (n, K, size) cycles, under a Wiener filter whose noise is their disagreement."""
    share = ratio(weight, weight.sum(1, keepdims=True))
    mean = (share * cycles).sum(1)
    freedom = np.where((share > 1e-6).sum(1) > 1, 1 - (share**2).sum(1), 0)[:, None]
    # What was seen only once may be all noise.
    scatter = share * np.where(freedom > 0, (cycles - mean[:, None]) * np.sqrt(ratio(1, freedom)), cycles)
    spectrum = np.fft.rfft(mean)[:, 1:]
    power, noise = np.abs(spectrum) ** 2, (np.abs(np.fft.rfft(scatter)[..., 1:]) ** 2).sum(1)
    # Some harmonics of pure noise look strong, so the season as a whole must stand out too.
    overall = np.maximum(1 - ratio(noise.sum(1), power.sum(1)) ** 2, 0)[:, None]
    kept = np.maximum(1 - DOUBT * ratio(_nearby(noise), _nearby(power)), 0) * overall
    return np.fft.irfft(np.pad(spectrum * kept, ((0, 0), (1, 0))), cycles.shape[2])


def _nearby(power: Array) -> Array:
    """Sums over neighbouring harmonics, of which higher ones have more."""
    harmonic = np.arange(power.shape[1])
    reach, totals = 2 + harmonic // 4, running_totals(power)
    return totals[:, np.minimum(harmonic + reach + 1, len(harmonic))] - totals[:, np.maximum(harmonic - reach, 0)]
