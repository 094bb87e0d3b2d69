"""Where the work on blocks of series runs: in this process's threads, or on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import ClassVar, TypeVar

from tamcli.runtime.device import check_device
from tamcli.runtime.progress import task
from tamcli.runtime.store import Memory, Scratch, Store
from tamcli.runtime.threads import in_threads, using_jobs

Item = TypeVar("Item")
Result = TypeVar("Result")


class Executor(ABC):
    """A call may run more than once, so it must change nothing but what it puts in a Store."""

    is_local: ClassVar[bool]

    @abstractmethod
    def results(self, calls: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        """In the order of the calls."""

    def run(self, call: Callable[[], Result]) -> Result:
        (result,) = self.results([call])
        return result

    def map(self, label: str, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """A lone item reports its own progress."""
        if len(items) == 1:
            yield self.run(partial(work, items[0]))
            return
        with task(label, len(items)) as advance:
            for result in self.results([partial(work, item) for item in items]):
                advance(1)
                yield result

    def store(self, blocks: int) -> Store:
        """For what the work on so many blocks leaves."""
        return Memory() if self.is_local and blocks == 1 else Scratch()


class Threads(Executor):
    is_local = True

    def results(self, calls: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        return in_threads(lambda call: call(), calls)


@contextmanager
def executing(device: str, jobs: int | None, scheduler: str | None) -> Iterator[Executor]:
    """Around a whole verb."""
    with using_jobs(jobs):
        if scheduler is None:
            check_device(device)
            yield Threads()
            return
        from tamcli.runtime.cluster import connected

        with connected(scheduler, jobs) as cluster:
            cluster.run(partial(check_device, device))
            yield cluster
