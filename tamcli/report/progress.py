"""Progress bars on a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from tamcli.report.console import err
from tamcli.runtime.progress import Advance, listener

PATIENCE = 0.5
"""Seconds; quicker work shows no bar."""


@contextmanager
def progress_bars() -> Iterator[None]:
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    bars = Progress(*columns, console=err(), transient=True, redirect_stdout=False)

    @contextmanager
    def listen(label: str, total: float) -> Iterator[Advance]:
        outermost = not bars.tasks
        task = bars.add_task(label, total=total)
        timer = Timer(PATIENCE, bars.start)
        if outermost:
            timer.start()
        try:
            yield lambda amount: bars.advance(task, amount)
        finally:
            if outermost:
                timer.cancel()
                timer.join()
                bars.stop()
            bars.remove_task(task)

    token = listener.set(listen)
    try:
        yield
    finally:
        listener.reset(token)
