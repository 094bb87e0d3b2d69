"""The settings of `kind: dense`."""

from collections.abc import Sequence
from types import ModuleType
from typing import Annotated, Literal

from pydantic import Field

from tamcli.formula.history import Last
from tamcli.formula.job import Job
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable
from tamcli.models.networks.dense.table import Table
from tamcli.models.networks.inputs import declared_inputs
from tamcli.models.networks.model import Network
from tamcli.models.networks.settings import Count, Rate, Share, Training, Width
from tamcli.settings import Names

AUTO = "auto"


class DenseModel(Network):
    shares_mean = "A share is how far the forecast moves when that input is hidden: importance to the model, not cause."

    kind: Literal["dense"] = "dense"
    inputs: Names = [AUTO]
    """Formula variables. `auto` stands for summaries of the history, every declared input, and the calendar."""
    window: Annotated[int, Field(ge=0, le=2048, alias="lookback")] = 12
    """How many of the newest targets it reads one by one."""
    hidden: Annotated[list[Width], Field(min_length=1, max_length=16)] = [128, 128]
    activation: Literal["linear", "relu", "gelu", "silu", "mish", "tanh", "sigmoid", "softmax"] = "silu"
    dropout: Share = 0.05
    batches: Count = 3000
    epochs: Count = 200
    batch_size: Count = 512
    lr: Rate = 0.004
    weight_decay: Share = 0.1

    def member_settings(self) -> list[Training]:
        """Every second member is cautious: it suits short or noisy data, and the others clean and plentiful data."""
        changes = {
            "weight_decay": min(8 * self.weight_decay, 1),
            "lr": 1.5 * self.lr,
            "batches": -(-2 * self.batches // 3),
        }
        return [self.model_copy(update=changes) if member % 2 else self for member in range(self.members)]

    def table(self, scope: Scope) -> Table:
        written = [scope.parse(text) for text in self.inputs if text != AUTO]
        automatic = AUTO in self.inputs
        return Table(declared_inputs(scope) if automatic else [], written, automatic, self.window)

    def variables(self, scope: Scope) -> Sequence[Variable]:
        self.check_spans(scope)
        table = self.table(scope)
        return [Last(scope.target, max(1, self.window)), *table.variables]

    def lookback(self, job: Job) -> int:
        rhythm = self.rhythm(job)
        seasons = [(count + 1) * job.grid.most_steps(period) for period, count in rhythm.seasons]
        spans = [2 * rhythm.long + 1, *seasons] if AUTO in self.inputs else [rhythm.long]
        delay = max((entry.delay for entry in job.scope.schema.inputs.values()), default=0)
        return max(super().lookback(job), max(spans) + rhythm.season + rhythm.short + delay)

    def implementation(self) -> ModuleType:
        from tamcli.models.networks.dense import network

        return network
