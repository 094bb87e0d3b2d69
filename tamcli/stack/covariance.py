"""The covariance of many series' errors as a diagonal plus a low rank, so that it is never formed."""

import numpy as np

from tamcli.data.arrays import Array

MIN_SHRINKAGE = 0.01
"""Leaves' errors may add up exactly to their aggregates', which leaves the sample covariance singular."""


def mean_squares(errors: Array) -> Array:
    """(S,) of (S, T) errors with NaN for those missing; NaN for a series without any."""
    count = (~np.isnan(errors)).sum(1)
    return np.nansum(errors**2, axis=1) / np.where(count > 0, count, np.nan)


def shrunk_covariance(errors: Array, repeats: float = 1) -> tuple[Array, Array]:
    """(S,) d and (S, rank) U, where diag(d) + UUᵀ has the correlations of (S, T) errors shrunk towards zero.

    The intensity is Schäfer and Strimmer's (2005), with its sums over pairs of series taken from T × T products.
    Each target is in `repeats` of the columns, which therefore say less than independent ones would.
    """
    variance, periods = mean_squares(errors), errors.shape[1]
    unit = np.nan_to_num(errors)
    length = np.linalg.norm(unit, axis=1, keepdims=True)
    unit /= np.where(length > 0, length, np.inf)
    products = (np.sum((unit**2).sum(0) ** 2) - np.sum((unit**2) ** 2)) * periods
    if periods > len(unit):
        unit = np.transpose(np.linalg.qr(unit.T, mode="r"))
    correlations = np.sum((unit.T @ unit) ** 2) - np.count_nonzero(length)
    doubt = repeats * (products - correlations) / max(1, periods - 1)
    shrinkage = np.clip(doubt / correlations, MIN_SHRINKAGE, 1) if periods > 2 * repeats and correlations > 1e-9 else 1
    return shrinkage * variance, unit * np.sqrt((1 - shrinkage) * np.nan_to_num(variance))[:, None]
