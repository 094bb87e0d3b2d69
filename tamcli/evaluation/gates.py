"""What a spec may demand of its backtest."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tamcli.errors import did_you_mean
from tamcli.settings import SettingError, Settings

Metric = Literal["mae", "rmse", "mape", "wape", "mase", "bias", "pinball", "coverage", "crossing_rate"]
METRICS: tuple[Metric, ...] = get_args(Metric)
LOSSES: tuple[Metric, ...] = ("mae", "rmse", "mape", "wape", "mase", "pinball")
"""The metrics for which lower is better and a ratio means something."""
SHARES: tuple[Metric, ...] = ("coverage", "crossing_rate")


class Gate(Settings):
    """Limits on one metric of the final forecast."""

    min: float | None = Field(default=None, description="The lowest value that passes.")
    max: float | None = Field(default=None, description="The highest value that passes.")
    max_vs_naive: float | None = Field(default=None, gt=0, description="The highest ratio to seasonal naive.")
    max_vs_baseline: float | None = Field(default=None, gt=0, description="The highest ratio to a saved run.")
    significance: float = Field(default=0.05, gt=0, le=0.5, description="The p-value that fails max_vs_baseline.")

    @model_validator(mode="before")
    @classmethod
    def _not_a_bare_number(cls, value: Any) -> Any:
        if isinstance(value, int | float) and not isinstance(value, bool):
            raise SettingError(f"say which limit {value} is: {{max: {value}}} or {{min: {value}}}.")
        return value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if all(limit is None for limit in (self.min, self.max, self.max_vs_naive, self.max_vs_baseline)):
            raise SettingError("this gate sets no limit. Give it min, max, max_vs_naive or max_vs_baseline.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise SettingError("min is above max, so nothing could pass. Swap them.", "min")
        return self


def _known_metrics(gates: Any) -> Any:
    for name in gates if isinstance(gates, dict) else ():
        if name not in METRICS:
            raise SettingError(f"'{name}' is not a metric. {did_you_mean(str(name), METRICS)}", name)
    return gates


def _limits_suit_metrics(gates: dict[Metric, Gate]) -> dict[Metric, Gate]:
    for metric, gate in gates.items():
        for key in ("max_vs_naive", "max_vs_baseline"):
            if metric not in LOSSES and getattr(gate, key) is not None:
                raise SettingError(f"a ratio of {metric} means nothing. Use min and max.", metric, key)
        if metric == "pinball" and gate.max_vs_naive is not None:
            raise SettingError("seasonal naive has no quantiles. Use max or max_vs_baseline.", metric, "max_vs_naive")
        for key, limit in (("min", gate.min), ("max", gate.max)):
            if metric in SHARES and limit is not None and not 0 <= limit <= 1:
                raise SettingError(f"{metric} is a share between 0 and 1. Write 80% as 0.8.", metric, key)
    return gates


Gates = Annotated[dict[Metric, Gate], BeforeValidator(_known_metrics), AfterValidator(_limits_suit_metrics)]
