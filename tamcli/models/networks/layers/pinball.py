"""The quantile loss."""

import torch
from torch import Tensor

from tamcli.errors import DataError, Problem
from tamcli.models.networks.layers.dense import ShapeError


def pinball_loss(forecast: Tensor, target: Tensor, levels: Tensor, weight: Tensor | None = None) -> Tensor:
    """Σ_q max(q·e, (q − 1)·e) with e = y − ŷ_q, averaged over the targets that are not NaN.

    `forecast` is (…, levels); `target` and `weight` are (…).
    """
    wanted = (*target.shape, len(levels))
    if forecast.shape != wanted:
        raise ShapeError(f"These targets need forecasts of shape {wanted}, but they are {tuple(forecast.shape)}.")
    observed = ~target.isnan()
    share = observed.to(target.dtype) if weight is None else observed * weight
    total = share.sum()
    if total == 0:
        raise DataError(Problem("no-target", "Every target is missing, so there is no loss. Give some known targets."))
    error = target.nan_to_num()[..., None] - forecast
    # The slope is constant on each side, so the gradient needs one product, not a graph of maxima.
    slope = (levels - (error < 0).to(levels.dtype)) * (share / total)[..., None]
    return torch.dot(slope.flatten(), error.flatten())
