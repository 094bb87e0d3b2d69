"""Several networks of one shape, trained side by side, and stored under `member0/`, `member1/`..."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed

import numpy as np
from torch import nn

from tamcli.data.arrays import Array, Arrays, nested, within
from tamcli.models.networks.layers.weights import checkpoint, initialise, restore
from tamcli.models.networks.runtime import torch_threads
from tamcli.models.networks.settings import Training
from tamcli.models.networks.training import Examples, Trainer
from tamcli.runtime.progress import task
from tamcli.runtime.threads import jobs

SHARPNESS = 33
"""A member whose validation loss is 2% higher gets half the weight."""


def train_members(
    build: Callable[[], nn.Module],
    examples: Examples,
    members: Sequence[Training],
    earlier: Arrays | None,
    threads: int = 1,
) -> Arrays:
    """Each member's weights and curve. With `earlier`, they continue from it. Each member gets `threads`."""
    count, over = len(members), threading.Event()
    workers = min(count, jobs())
    seconds = members[0].seconds / math.ceil(count / workers)

    def report(share: float) -> None:
        if over.is_set():
            raise CancelledError
        advance(share)

    def train(member: int) -> Arrays:
        settings, network, before = members[member], build(), within(earlier or {}, f"member{member}")
        seed = settings.seed + member
        initialise(network, seed)
        if before:
            restore(network, within(before, "weights"))
        curve = Trainer(network, examples, settings, seed, report, seconds).train(before.get("curve"))
        return nested({"weights": checkpoint(network)}) | {"curve": curve}

    with task("Training a network", count) as advance, torch_threads(threads), ThreadPoolExecutor(workers) as pool:
        try:
            running = {pool.submit(train, member): f"member{member}" for member in range(count)}
            learnt = {running[done]: done.result() for done in as_completed(running)}
            return nested(dict(sorted(learnt.items())))
        finally:
            over.set()  # After Ctrl-C or a failure, the members stop at their next batch.


def member_shares(learnt: Arrays, members: int) -> Array:
    """Each member's weight in the forecast, from its best validation loss; equal if nothing was held out."""
    losses = np.array([np.fmin.reduce(learnt[f"member{member}/curve"][:, 2]) for member in range(members)])
    shares = (losses.min() / losses) ** SHARPNESS if (losses > 0).all() else np.ones(members)
    return shares / shares.sum()


def load_members(build: Callable[[], nn.Module], learnt: Arrays, members: int) -> list[nn.Module]:
    networks = [build().eval() for _ in range(members)]
    for member, network in enumerate(networks):
        restore(network, within(learnt, f"member{member}/weights"))
    return networks
