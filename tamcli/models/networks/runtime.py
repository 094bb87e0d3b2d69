"""Torch's presence, device and threads. This file imports torch only when called."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from tamcli.errors import UsageError
from tamcli.runtime.device import check_device


def require_torch(kind: str, device: str) -> None:
    """Refuse, with the remedy, to run a network without torch or on a device that is not there."""
    if find_spec("torch") is None:
        raise UsageError(
            f"A model of kind '{kind}' needs PyTorch, which is not installed. "
            'Run pip install ".[torch]" in a clone of tam, or pip install torch.'
        )
    check_device(device)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Run torch on this many threads, then put its setting back."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
