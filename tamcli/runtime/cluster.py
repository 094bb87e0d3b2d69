"""A Dask cluster as an executor. Calls name their data by path, so workers read it from shared storage."""

import pickle
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from typing import Any

from tamcli.errors import UsageError
from tamcli.runtime.executor import Executor, Result
from tamcli.runtime.progress import note
from tamcli.runtime.threads import using_jobs
from tamcli.version import __version__

CONNECT_SECONDS = 4
CALLS_PER_THREAD = 4
"""So many calls are under way for each of the workers' threads, which bounds what the scheduler holds."""


@dataclass(frozen=True)
class Cluster(Executor):
    is_local = False

    client: Any
    address: str
    jobs: int

    def results(self, calls: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        from cloudpickle import dumps
        from distributed import KilledWorker

        # As bytes, which neither Dask nor the scheduler looks into.
        sent = (self.client.submit(_call, dumps(call), self.jobs, pure=False) for call in calls)
        try:
            waiting = deque(islice(sent, CALLS_PER_THREAD * max(1, sum(self.client.nthreads().values()))))
            while waiting:
                result = waiting.popleft().result()
                waiting.extend(islice(sent, 1))
                yield result
        except KilledWorker:
            raise UsageError(
                "Several workers died on one block of series, most likely for want of memory. "
                "Give each of their threads 1 GiB or more."
            ) from None
        except (CancelledError, OSError):
            raise UsageError(
                f"The scheduler at {self.address} went away during the run. Start it, and run again."
            ) from None


@contextmanager
def connected(address: str, jobs: int | None) -> Iterator[Cluster]:
    """`jobs` is the threads that each call may use."""
    if not (parts := re.fullmatch(r"(tcp|tls)://\S+:(\d{1,5})", address)) or int(parts[2]) > 65535:
        raise UsageError(
            f"--scheduler {address} is not an address. Write tcp://HOST:PORT, as dask scheduler prints it."
        )
    if find_spec("distributed") is None:
        raise UsageError('--scheduler needs Dask. Run pip install ".[dask]" in a clone of tam.')
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, RuntimeError, TypeError):
        raise UsageError(
            f"Cannot reach a Dask scheduler at {address}. "
            "Check the address and that dask scheduler is running, or leave --scheduler out."
        ) from None
    with client:
        _check_versions(client.get_versions(packages=["tamcli"]))  # type: ignore[arg-type]
        if not client.nthreads():  # type: ignore[no-untyped-call]
            note(f"Waiting for workers. Start them with: dask worker {address}")
        yield Cluster(client, address, jobs or 1)


def _check_versions(found: dict[str, Any]) -> None:
    for name, process in ({"the scheduler": found["scheduler"]} | found["workers"]).items():
        if (theirs := process["packages"]["tamcli"]) != __version__:
            raise UsageError(f"This is tam {__version__}, but {name} has {theirs or 'none'}. Install the same on all.")


def _call(call: bytes, jobs: int) -> Any:
    with using_jobs(jobs):
        return pickle.loads(call)()
