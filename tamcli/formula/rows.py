"""The rows that models forecast."""

from dataclasses import dataclass, field
from typing import Self

from tamcli.data.arrays import Array, Arrays


@dataclass(frozen=True)
class Rows:
    """n forecasts to make. Each time lies at or before the end of its series in the Panel."""

    series: Array
    """(n,) positions in the Panel."""
    origin: Array
    time: Array
    given: Arrays = field(default_factory=dict)
    """(n,) values that belong to the row and not to the Panel, such as the forecast that a layer reads."""

    @property
    def step(self) -> Array:
        return self.time - self.origin

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, some: Array | slice) -> Self:
        given = {name: values[some] for name, values in self.given.items()}
        return type(self)(self.series[some], self.origin[some], self.time[some], given)
