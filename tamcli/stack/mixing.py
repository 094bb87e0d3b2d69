"""The arithmetic of a convex mix of K experts at L levels. Forecasts and weights are (n, L, K)."""

import numpy as np

from tamcli.data.arrays import Array

HEAD_START = 30.0
"""One series' starting weights count as this many typical regrets, shared among the experts."""
LARGEST_HEAD_START = 200.0
LARGEST_REGRET = 1e140
"""So that sums of squared regrets stay finite."""
SEARCH_STEPS = 30
SEARCH_VALUES = 300_000
DOUBT = 10.0
"""Pooled weights rest half on the evidence, and half on their prior, after this many independent forecasts."""
EVEN_SHARE = 0.1
"""Of the pooled weights: a warm-up is one period, and the next may favour another expert."""


def slope(loss: str, levels: Array, mix: Array, truth: Array) -> Array:
    """(n, L) the derivative of the loss at the mix. The absolute loss is the pinball loss at level 0.5."""
    error = mix - truth[:, None]
    return error if loss == "square" else np.sign(error) / 2 + (error != 0) * (0.5 - levels)


def regrets(slopes: Array, mix: Array, experts: Array, awake: Array) -> Array:
    """ℓ′(ŷ)·(ŷ − x): how much better each expert would have done. A sleeping one has none."""
    regret = (mix[..., None] - experts) * slopes[..., None] * awake
    return np.minimum(np.maximum(regret, -LARGEST_REGRET), LARGEST_REGRET)


def mixed(weights: Array, experts: Array) -> Array:
    return np.einsum("...k,...k->...", weights, experts)


def normalised(strength: Array, otherwise: Array) -> Array:
    """`strength` scaled to sum to 1; `otherwise` stands in where it is all 0."""
    total = _summed(strength)
    if np.count_nonzero(total) < total.size:
        strength = np.where(total > 0, strength, otherwise)
        total = _summed(strength)
    return strength / total


def head_start(series: int) -> float:
    """Weights that many series agreed on take more to overturn."""
    return float(min(HEAD_START * series**0.25, LARGEST_HEAD_START))


def online_weights(
    algorithm: str, head: float, prior: Array, total: Array, squares: Array, largest: Array, seen: Array
) -> Array:
    """Weights from the summed regrets, their summed squares, the (n, L) largest square and the (n,) count.

    MLpol is from Gaillard, Stoltz and van Erven (2014). Both rules start from `prior`, which is 0 for a sleeping
    expert, as if `head` regrets of the stream's typical size had been seen; their bounds only gain a constant.
    """
    count = prior.shape[-1]
    typical = _summed(squares) / (count * np.maximum(seen, 1))[:, None, None]
    typical[typical == 0] = 1
    if algorithm == "mlpol":
        ahead = np.maximum(total + head * np.sqrt(typical) * prior, 0) * (prior > 0)
        return normalised(ahead / (squares + largest[..., None] + head**2 * typical), prior)
    rate = np.sqrt(np.log(count) / (squares.max(-1, keepdims=True) + head**2 * typical / count))
    exponent = np.where(prior > 0, rate * total, -np.inf)
    return normalised(prior * np.exp(exponent - exponent.max(-1, keepdims=True)), prior)


def pooled_weights(
    loss: str, levels: Array, experts: Array, truth: Array, awake: Array, prior: Array, n: float
) -> Array:
    """(L, K) the fixed mix that leaves no regret on these rows, drawn towards `prior` if they are worth few (`n`).

    Exponentiated gradient with adaptive steps, averaged over its second half.
    """
    if not len(truth):
        return prior
    some = np.random.default_rng(0).permutation(len(truth))[: max(2000, SEARCH_VALUES // prior.size)]
    experts, truth, awake = experts[some], truth[some], awake[some]
    everyone = awake.all()
    weights, squares, path = prior, np.full((len(prior), 1), 1e-300), []
    for _ in range(SEARCH_STEPS):
        mix = mixed(weights if everyone else normalised(weights * awake, awake), experts)
        regret = regrets(slope(loss, levels, mix, truth), mix, experts, awake).sum(0)
        squares = 0.8 * squares + np.abs(regret).max(1, keepdims=True) ** 2
        weights = normalised(weights * np.exp(regret / np.sqrt(squares)), prior)
        path.append(weights)
    trust = (1 - EVEN_SHARE) * n / (n + DOUBT)
    return trust * np.mean(path[SEARCH_STEPS // 2 :], axis=0) + (1 - trust) * prior


def _summed(values: Array) -> Array:
    """Over the experts. On a short last axis, einsum is several times quicker than sum."""
    return np.einsum("...k->...", values)[..., None]
