"""Where arrays are computed on. `cpu` is numpy; any other device is torch's, which is imported only then."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from tamcli.errors import UsageError, did_you_mean


def check_device(device: str) -> None:
    """Refuse, with the remedy, a device that is misspelt or is not there."""
    if device == "cpu":
        return
    if device.partition(":")[0] not in (kinds := ("cpu", "cuda", "mps", "xpu")):
        raise UsageError(f"There is no device '{device}'. {did_you_mean(device.replace('gpu', 'cuda'), kinds)}")
    if find_spec("torch") is None:
        raise UsageError(f"The device '{device}' needs PyTorch. Run pip install torch, or use --device cpu.")
    import torch

    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise UsageError(
            f"PyTorch {torch.__version__} finds no device '{device}' here. "
            "Use --device cpu, or install a build of PyTorch that supports your accelerator."
        ) from None


def on_device(values: Any, device: str) -> Any:
    """A numpy array as it is on `cpu`, and as a tensor elsewhere, even on `cpu:0`. `mps` has no float64."""
    if device == "cpu" or device.startswith("mps"):
        return values
    import torch

    return torch.asarray(np.array(values), device=device)
