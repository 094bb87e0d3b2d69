"""What surrounds every command: notes, progress, and errors as exit statuses."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from typer import Exit

from tamcli.errors import CheckFailed, DataError, TamError, UsageError

FAILED, BAD_INPUT, BUG = 1, 2, 3


class _Notes(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.said:
            self.said.add(message)
            complain(f"note: {message}")


@contextmanager
def running(as_json: bool, quiet: bool) -> Iterator[None]:
    with ExitStack() as stack:
        if not quiet:
            logger, notes = logging.getLogger("tamcli"), _Notes()
            logger.setLevel(logging.INFO)
            logger.addHandler(notes)
            stack.callback(logger.removeHandler, notes)
        if not quiet and sys.stderr.isatty():
            from tamcli.report.progress import progress_bars

            stack.enter_context(progress_bars())
        try:
            yield
        except (TamError, MemoryError) as error:
            message = (
                str(error) if isinstance(error, TamError) else "Out of memory. Use fewer series, or a smaller model."
            )
            complain(f"error: {message}")
            if as_json:
                problems = [asdict(problem) for problem in error.problems] if isinstance(error, DataError) else []
                print_json({"ok": False, "error": type(error).__name__, "message": message, "problems": problems})
            raise Exit(FAILED if isinstance(error, CheckFailed) else BAD_INPUT) from None


def complain(message: str) -> None:
    from tamcli.report.console import err, plain

    err().print(plain(message), soft_wrap=True)


def print_json(result: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps(result, indent=2, allow_nan=False) + "\n")


def refuse_overwriting(output: Path | None, *inputs: Path | str | None) -> None:
    for source in inputs:
        if output and source and output.exists() and Path(source).exists() and output.samefile(source):
            raise UsageError(f"-o {output} would overwrite an input of this command. Choose another name.")
