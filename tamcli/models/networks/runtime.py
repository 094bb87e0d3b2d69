"""Torch's presence, device and threads. This file imports torch only when called."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from tamcli.errors import UsageError


def require_torch(kind: str, device: str) -> None:
    """Refuse, with the remedy, to run a network without torch or on a device that is not there."""
    if find_spec("torch") is None:
        raise UsageError(
            f"A model of kind '{kind}' needs PyTorch, which is not installed. "
            'Run pip install ".[torch]" in a clone of tam, or pip install torch.'
        )
    import torch

    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise UsageError(
            f"PyTorch {torch.__version__} finds no device '{device}' here. "
            "Use --device cpu, or install a build of PyTorch that supports your accelerator."
        ) from None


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
