"""A fixed bank of damped-trend smoothers, mixed by how well each has forecast the window.

Every form follows the same recursion, with its own α, β, φ and share of the window's slope as drift:

    level += trend + drift;  e = y - level;  level += α·e;  trend = φ·(trend + β·e)
"""

import numpy as np

from tamcli.data.arrays import Array
from tamcli.models.ets.windows import ratio, slope

WINDOW = 200
HALF_LIFE = 100
"""Of an error's weight in a form's score."""
EVIDENCE = 60
"""Errors are far from independent, so no more than this many count."""
TEMPERING = np.array([0.45, 0.1])
"""The powers to which the likelihoods of the one-step and the far errors are raised."""
DRIFT_DAMPING = 0.99
OUTLIER = 3.0
"""In mean absolute changes. Beyond it, only `OUTLIER_SHARE` of an error moves the state."""
OUTLIER_SHARE = 0.3
START = 8
"""The level starts from the mean of this many values."""

# Half the slope as drift is the Theta method (Hyndman and Billah, 2003), and gets twice the prior weight.
_LEVELS = [
    (alpha, 0, 0, drift, 2 if drift == 0.5 else 1)
    for alpha in (0.03, 0.08, 0.16, 0.3, 0.5, 0.75, 1)
    for drift in (0, 0.5, 1)
]
_TRENDS = [
    (alpha, alpha * beta, phi, 0.5, 1) for alpha in (0.15, 0.4, 0.7, 1) for beta, phi in ((0.05, 0.98), (0.2, 0.85))
]
# With a negative β a shock fades, until only its `lasting` share is left.
_FADING = [
    (alpha, (lasting - alpha) * (1 - phi) / phi, phi, drift, 1)
    for alpha in (0.5, 1)
    for lasting, drift in ((0.02, 0), (0.2, 0.5))
    for phi in (0.5, 0.8, 0.95)
]
FORMS = np.array(_LEVELS + _TRENDS + _FADING)
"""(G, 5) α, β, φ, the share of the slope, and the prior weight."""


def smooth(values: Array, exposure: Array, steps: Array, forms: Array = FORMS) -> Array:
    """(n, steps) the level ahead of (n, L) windows in which values ≈ exposure·level; both are 0 in a gap."""
    alpha, beta, phi, share, prior = forms.T[..., None]
    length, far = values.shape[1], int(np.clip(steps[-1] // 2, 2, WINDOW // 4))
    seen = np.cumsum(exposure > 0, axis=1)
    drift = share * slope(values, exposure)
    early = exposure * (seen <= START)
    level = ratio((early * values).sum(1) - drift * (early**2 @ np.arange(1, length + 1)), (early**2).sum(1))
    trend, limit = np.zeros_like(level), _outlier_limit(values, exposure)

    # A row's weight in the scores of the one-step forecast of it, and of the far forecast that ends at it.
    weight = np.tile((exposure > 0) * 0.5 ** (np.arange(length)[::-1] / HALF_LIFE), (2, 1, 1))
    weight[0] *= seen > 2
    weight[1] *= np.pad(seen > 4, ((0, 0), (far - 1, 0)))[:, :length]
    y, unit, near_weight, far_weight = (np.ascontiguousarray(part.T) for part in (values, exposure, *weight))
    loss, far_trend, far_drift = np.zeros((2, *level.shape)), _damped_sum(phi, far), far * drift
    for t in range(length):
        if (ahead := t + far - 1) < length:
            loss[1] += np.abs(y[ahead] - unit[ahead] * (level + far_trend * trend + far_drift)) * far_weight[ahead]
        level += trend + drift
        error = y[t] - unit[t] * level
        loss[0] += np.abs(error) * near_weight[t]
        error = OUTLIER_SHARE * error + (1 - OUTLIER_SHARE) * np.minimum(np.maximum(error, -limit), limit)
        level += alpha * error
        trend += beta * error
        trend *= phi

    mix = _mix(prior, loss + 1e-9 * np.abs(values).sum(1), weight.sum(2))
    ends = (mix * level).sum(0)[:, None] + (mix * drift).sum(0)[:, None] * _damped_sum(DRIFT_DAMPING, steps)
    return ends + (mix * trend).T @ _damped_sum(phi, steps)


def _mix(prior: Array, loss: Array, count: Array) -> Array:
    """(G, n) tempered posterior weights under Laplace errors, from (2, G, n) sums of (2, n) absolute errors."""
    excess = np.log(np.maximum(ratio(loss, loss.min(1, keepdims=True)), 1))
    surprise = (excess * (TEMPERING[:, None] * np.minimum(count, EVIDENCE))[:, None]).sum(0)
    mix = prior * np.exp(surprise.min(0) - surprise)
    return mix / mix.sum(0)


def _outlier_limit(values: Array, exposure: Array) -> Array:
    """(n,). Steps without a change don't count, or every sale of a slow-moving item would be an outlier."""
    change = np.abs(values[:, 1:] * exposure[:, :-1] - values[:, :-1] * exposure[:, 1:])
    moves = (change > 1e-9 * np.abs(values[:, 1:])).sum(1)
    return np.where(moves > 0, OUTLIER * ratio(change.sum(1), moves), np.inf)


def _damped_sum(phi: Array, steps: Array | int) -> Array:
    """1 + φ + ... + φ^(steps - 1)"""
    return (1 - phi**steps) / (1 - phi)
