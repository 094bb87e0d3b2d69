"""What the engine asks of a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from tamcli.data.arrays import Arrays
from tamcli.data.panel import Panel
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable
from tamcli.models.crowd import Crowd, Fitting
from tamcli.models.explanation import Explanation, Inquiry
from tamcli.models.forecast import Forecast
from tamcli.settings import Settings


class Model(Settings, ABC):
    """A model's settings. It holds no state: what it learns is a dict of named arrays, which the model file stores."""

    kind: str

    @abstractmethod
    def variables(self, scope: Scope) -> Sequence[Variable]:
        """All that it reads. Called when the spec loads, so this is also where wrong settings are refused."""

    @abstractmethod
    def fit(self, job: Job, panel: Panel, earlier: Arrays | None = None) -> Arrays:
        """Learn from a Panel that holds nothing after the end of training, and in which `ids` are 0, 1, 2...

        `earlier` is what it learnt on the same series before the warm-up, for a model that prefers to continue.
        Series may be empty. A scalar under "skipped" counts training rows left out for a missing input.
        """

    def fit_crowd(self, job: Job, crowd: Crowd, earlier: Arrays | None = None) -> Fitting:
        """As `fit`, for more series than are held at once. By default a sample of them stands in for all.

        A model that indexes what it learns by `panel.ids` must say how a block of series learns its own.
        """
        return Fitting(crowd.on_sample(lambda sample: self.fit(job, sample, earlier)))

    @abstractmethod
    def predict(self, learnt: Arrays, job: Job, panel: Panel, rows: Rows, parts: bool = False) -> Forecast:
        """The Panel may run past the rows' origins, so read it through variables alone.

        Index what was learnt by `panel.ids`, which for a new series lie past the last fitted one.
        """

    @property
    def adds_up(self) -> bool:
        """Whether it forecasts a hierarchy's leaves, and leaves the engine to sum them."""
        return False

    def lookback(self, job: Job) -> int:
        """The steps of history that a forecast needs, counting its origin."""
        return max((variable.lookback(job.grid) for variable in self.variables(job.scope)), default=0)

    def future_inputs(self, scope: Scope) -> set[str]:
        """The columns that must be known at every forecast time."""
        sources = [source for variable in self.variables(scope) for source in variable.sources]
        return {source.issued or source.name for source in sources if source.ahead}

    def groups(self, scope: Scope) -> Sequence[Variable]:
        """What it is split by, besides the series; layers follow this by default."""
        return ()

    def part_names(self, scope: Scope) -> Sequence[str]:
        """The terms that `predict` can split a forecast into."""
        return ()

    def explain(self, learnt: Arrays, inquiry: Inquiry) -> Explanation:
        """What it has learnt, for `tam explain`."""
        return Explanation()

    def size(self, job: Job, panel: Panel) -> int:
        """Roughly the bytes that it would learn from this Panel."""
        return 64 * panel.count
