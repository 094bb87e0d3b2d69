"""What `schema-check` found."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from tamcli.errors import Problem

CHECKS = ("spec", "columns", "rows", "gaps", "history", "stale", "future", "leaks", "model", "novelty", "ranges")


@dataclass
class SchemaCheck:
    checks: dict[str, str] = field(default_factory=lambda: dict.fromkeys(CHECKS, "skipped"))
    """Each check's outcome: passed, warned, failed or skipped."""
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    """What is worth knowing, but would not stop or spoil a forecast."""
    data: dict[str, Any] | None = None
    estimates: dict[str, int] | None = None

    @property
    def ok(self) -> bool:
        return not self.problems

    def record(self, check: str, problems: Iterable[Problem] = (), warnings: Iterable[Problem] = ()) -> None:
        problems, warnings = list(problems), list(warnings)
        self.problems += problems
        self.warnings += warnings
        self.checks[check] = "failed" if problems else "warned" if warnings else "passed"

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok} | asdict(self)
