"""The one training loop.

It first learns from the older examples at a steady rate, for as long as the latest ones say that it improves. It then
goes back to its best weights and settles on all the examples as the rate falls to zero, so the latest are not wasted.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

import numpy as np
import torch
from torch import Tensor, nn

from tamcli.data.arrays import Array
from tamcli.errors import SpecError
from tamcli.models.networks.optimiser import AdamW
from tamcli.models.networks.settings import Training
from tamcli.runtime.progress import Advance

SETTLING = 0.5
"""The share of the work that is spent settling."""

_CHECKS, _WARM_UP = 12, 20
_CHECKED_BATCHES = 8


@dataclass(frozen=True)
class Examples:
    """What a network learns from, by number."""

    loss: Callable[[nn.Module, Array], Tensor]
    """The mean loss on some examples."""
    age: Array
    """(n,) steps from each example's oldest target to the newest target of its series."""
    span: int = 1
    """The steps that an example's targets cover."""
    size: int = 1
    """The rows or windows in an example, which is what `batch_size` counts."""

    def split(self, share: float) -> tuple[Array, Array]:
        """The older examples and the latest, which share no target. If that leaves too few, none is held out."""
        cut = np.quantile(self.age, share, method="lower")
        older, latest = np.flatnonzero(self.age >= cut + self.span), np.flatnonzero(self.age <= cut)
        return (older, latest) if share and len(older) >= len(self.age) / 2 else (np.arange(len(self.age)), latest[:0])


class Trainer:
    def __init__(
        self, network: nn.Module, examples: Examples, settings: Training, seed: int, advance: Advance, seconds: float
    ) -> None:
        """`advance` is told each share of the work that gets done, and `seconds` is the time allowed."""
        self.network, self.examples, self.settings, self.advance = network, examples, settings, advance
        self.began, self.seconds = monotonic(), seconds
        self.random = np.random.default_rng(seed)
        self.optimiser = AdamW(network, settings.weight_decay, settings.clip)
        self.batch = max(1, min(settings.batch_size // examples.size, len(examples.age)))
        self.planned = min(settings.batches, math.ceil(settings.epochs * len(examples.age) / self.batch))
        self.curve: list[tuple[float, float, float]] = []
        """The batches so far, the training loss since the last point, and the validation loss or NaN."""

    def train(self, earlier_curve: Array | None = None) -> Array:
        """Train, and return the curve. A network that already has a curve only settles."""
        if earlier_curve is not None:
            self.curve = [tuple(point) for point in earlier_curve]
        else:
            self._explore()
        checked = [(loss, batches) for batches, _, loss in self.curve if not math.isnan(loss)]
        useful = min(checked)[1] if checked else self.planned * (1 - SETTLING)
        self._settle(max(1, round(useful * SETTLING / (1 - SETTLING))))
        self.network.eval()
        return np.array(self.curve)

    def _explore(self) -> None:
        older, latest = self.examples.split(self.settings.validation)
        # Every member is checked on the same examples, so that their losses compare.
        latest = np.random.default_rng(0).permutation(latest)[: _CHECKED_BATCHES * self.batch]
        total = int(self.planned * (1 - SETTLING))
        weights, lowest, stale = self.optimiser.weights, math.inf, 0
        best = weights.clone()
        for count in _stages(total):
            # The average over a stage shows where training has got to, without the jitter of a steady rate.
            average = torch.zeros_like(weights)
            losses: list[Tensor] = []
            while len(losses) < count and not (losses and self._spent() > 1 - SETTLING):
                losses.append(self._learn(older, 1.0))
                average.lerp_(weights, 1 / len(losses))
            loss = self._validate(average, latest) if len(latest) else math.nan
            self._record(losses, loss)
            stale += 1
            if not loss >= lowest:
                best, lowest, stale = average, loss, 0
            if stale >= self.settings.patience or self._spent() > 1 - SETTLING:
                break
        weights.copy_(best)

    def _settle(self, total: int) -> None:
        everything, done, start = np.arange(len(self.examples.age)), 0, min(self._spent(), 0.99)
        for count in _stages(total):
            losses = []
            for _ in range(count):
                left = 1 - max(done / total, (self._spent() - start) / (1 - start))
                if left <= 0 and done:
                    break
                losses.append(self._learn(everything, max(left, 0)))
                done += 1
            if losses:
                self._record(losses, math.nan)

    def _learn(self, among: Array, pace: float) -> Tensor:
        if not self.network.training:
            self.network.train()
        loss = self.examples.loss(self.network, among[self.random.integers(len(among), size=self.batch)])
        self.optimiser.update(loss, self.settings.lr * min(pace, (self.optimiser.updates + 1) / _WARM_UP))
        self.advance(1 / self.planned)
        return loss.detach()

    def _validate(self, candidate: Tensor, latest: Array) -> float:
        current = self.optimiser.weights.clone()
        self.optimiser.weights.copy_(candidate)
        self.network.eval()
        with torch.inference_mode():
            chunks = np.array_split(latest, -(-len(latest) // self.batch))
            loss = float(np.mean([float(self.examples.loss(self.network, chunk)) for chunk in chunks]))
        self.optimiser.weights.copy_(current)
        return loss

    def _record(self, losses: list[Tensor], validation: float) -> None:
        if not self.optimiser.weights.isfinite().all():
            raise SpecError(f"Training diverged at lr {self.settings.lr}. Lower lr.")
        before = self.curve[-1][0] if self.curve else 0
        self.curve.append((before + len(losses), float(torch.stack(losses).mean()), validation))

    def _spent(self) -> float:
        """The share of the time budget that is gone."""
        return (monotonic() - self.began) / self.seconds


def _stages(total: int) -> list[int]:
    return [int(count) for count in np.diff(np.linspace(0, total, _CHECKS + 1).astype(int)) if count]
