"""The settings of `kind: tft`."""

from collections.abc import Sequence
from types import ModuleType
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tamcli.data.duration import Span
from tamcli.formula.history import Last
from tamcli.formula.job import Job
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable
from tamcli.models.networks.inputs import declared_inputs
from tamcli.models.networks.model import Network
from tamcli.models.networks.settings import Count, Rate, Share, Width
from tamcli.settings import SettingError

SEASONS_AVERAGED = 4
_LONGEST_LOOKBACK, _LONGEST_DEFAULT = 10_000, 168
_STEPS_PER_WINDOW = 48


class Tft(Network):
    shares_mean = "A share is the input's mean selection weight: importance to the model, not cause."

    kind: Literal["tft"] = "tft"
    window: Annotated[Span | None, Field(alias="lookback")] = None
    hidden: Width = 32
    heads: Annotated[int, Field(ge=1, le=64)] = 4
    dropout: Share = 0.1
    calendar: list[Literal["time_of_day", "day_of_week", "month"]] = ["time_of_day", "day_of_week", "month"]
    """Each is used if the frequency has it and the training data covers it twice."""
    seasonal: bool = True
    """Whether the decoder is told the target's newest known value at each step's phase of each season."""
    shared_windows: Annotated[int, Field(ge=1, le=64)] | None = None
    """How many overlapping windows share a pass of the encoder in training."""
    batches: Count = 1600
    epochs: Count = 100
    batch_size: Count = 32
    lr: Rate = 0.005

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.hidden % self.heads:
            message = f"{self.heads} heads cannot share {self.hidden} units evenly. Make hidden a multiple of heads."
            raise SettingError(message, "heads")
        return self

    def variables(self, scope: Scope) -> Sequence[Variable]:
        self.check_spans(scope, lookback=self.window)
        if self.window and scope.frequency and self.window.in_steps(scope.frequency) > _LONGEST_LOOKBACK:
            raise SettingError(f"{self.window} is more than {_LONGEST_LOOKBACK:,} steps. Shorten it.", "lookback")
        return [Last(scope.target), *declared_inputs(scope)]

    def encoder_steps(self, job: Job) -> int:
        if self.window:
            return job.grid.steps(self.window)
        return min(max(2 * self.rhythm(job).short, 2 * len(job.steps), 12), _LONGEST_DEFAULT)

    def windows_per_stretch(self, job: Job) -> int:
        """Sharing pays only where the encoder is most of the work."""
        steps = self.encoder_steps(job)
        usual = max(1, min(steps // 40, 4)) if steps >= 2 * len(job.steps) else 1
        return min(self.batch_size, self.shared_windows or usual)

    def window_size(self, job: Job) -> int:
        """How much of `batch_size` a window takes. Attention costs the square of a horizon, so long ones count more."""
        return max(1, len(job.steps) // _STEPS_PER_WINDOW)

    def lookback(self, job: Job) -> int:
        rhythm = self.rhythm(job)
        seasons = [SEASONS_AVERAGED * job.grid.steps(period) for period, _ in rhythm.seasons if self.seasonal]
        return max(self.encoder_steps(job) + super().lookback(job), rhythm.long + rhythm.season, *seasons)

    def implementation(self) -> ModuleType:
        from tamcli.models.networks.tft import network

        return network
