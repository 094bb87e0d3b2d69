"""Several networks that differ only by seed, trained side by side, and stored under `member0/`, `member1/`..."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed

from torch import nn

from tamcli.data.arrays import Arrays, nested, within
from tamcli.models.networks.layers.weights import checkpoint, initialise, restore
from tamcli.models.networks.runtime import torch_threads
from tamcli.models.networks.settings import Training
from tamcli.models.networks.training import Examples, Trainer
from tamcli.runtime.progress import task
from tamcli.runtime.threads import jobs


def train_members(
    build: Callable[[], nn.Module],
    examples: Examples,
    settings: Training,
    members: int,
    earlier: Arrays | None,
    threads: int = 1,
) -> Arrays:
    """Each member's weights and curve. With `earlier`, they continue from it. Each member gets `threads`."""
    workers, over = min(members, jobs()), threading.Event()
    seconds = settings.seconds / math.ceil(members / workers)

    def report(share: float) -> None:
        if over.is_set():
            raise CancelledError
        advance(share)

    def train(member: int) -> Arrays:
        seed, network, before = settings.seed + member, build(), within(earlier or {}, f"member{member}")
        initialise(network, seed)
        if before:
            restore(network, within(before, "weights"))
        curve = Trainer(network, examples, settings, seed, report, seconds).train(before.get("curve"))
        return nested({"weights": checkpoint(network)}) | {"curve": curve}

    with task("Training a network", members) as advance, torch_threads(threads), ThreadPoolExecutor(workers) as pool:
        try:
            running = {pool.submit(train, member): f"member{member}" for member in range(members)}
            learnt = {running[done]: done.result() for done in as_completed(running)}
            return nested(dict(sorted(learnt.items())))
        finally:
            over.set()  # After Ctrl-C or a failure, the members stop at their next batch.


def load_members(build: Callable[[], nn.Module], learnt: Arrays, members: int) -> list[nn.Module]:
    networks = [build().eval() for _ in range(members)]
    for member, network in enumerate(networks):
        restore(network, within(learnt, f"member{member}/weights"))
    return networks
