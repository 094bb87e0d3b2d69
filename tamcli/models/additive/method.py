"""How a formula is fitted: the settings of `kind: tam` besides the formula."""

from typing import Literal

from tamcli.data.duration import Span
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Source
from tamcli.settings import SettingError, Settings


class Method(Settings):
    pool: Literal["none", "full", "partial"] = "none"
    window: Span | None = None
    """Only so much of each series' latest history is trained on."""
    halflife: Span | None = None
    """A row's weight halves with each such span of its age."""
    family: Literal["gaussian", "poisson", "gamma", "binomial"] = "gaussian"
    loss: Literal["square", "huber", "pinball"] = "square"

    @property
    def keeps_roots(self) -> bool:
        """Whether the fit also gives each cell's `root`, for a joint fit to go on from."""
        return False

    def check(self, target: Source, scope: Scope) -> None:
        if self.family != "gaussian" and self.loss != "square":
            raise SettingError(f"the {self.family} family has a loss of its own. Remove loss, or family.", "loss")
        if self.family != "gaussian" and target.transforms:
            raise SettingError(
                f"the {self.family} family has a link of its own. Write {target.name} in place of {target}.", "family"
            )
        for key, span in {"window": self.window, "halflife": self.halflife}.items():
            try:
                if span and scope.frequency:
                    span.in_steps(scope.frequency)
            except ValueError as error:
                raise SettingError(str(error), key) from None
