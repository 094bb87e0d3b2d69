"""Long work and things worth knowing are announced here; only the command line listens."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]
Listener = Callable[[str, float], AbstractContextManager[Advance]]

listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def task(label: str, total: float) -> Iterator[Advance]:
    """Yield a function to call, from any thread, with each amount of `total` that gets done."""
    listen = listener.get()
    if listen is None:
        yield lambda amount: None
    else:
        with listen(label, total) as advance:
            yield advance


def note(message: str) -> None:
    logging.getLogger("tamcli").info("%s", message)
