import numpy as np
import pytest

from tests.stack.runs import START, WARMUP, frame_of, rows_of

FIRST = START - WARMUP


def textbook(regressors, residual, process, observation, delay=1):
    """x·θ for each time, from the filter's state `delay` steps earlier."""
    width = regressors.shape[1]
    theta, covariance, states = np.zeros(width), observation * np.eye(width), []
    for x, y in zip(regressors, residual, strict=True):
        if not np.isnan(y):
            gain = covariance @ x / (x @ covariance @ x + observation)
            theta = theta + gain * (y - x @ theta)
            covariance = (np.eye(width) - np.outer(gain, x)) @ covariance + process * np.eye(width)
        states.append(theta)
    return (regressors * np.vstack([np.zeros((delay, width)), states[:-delay]])).sum(1)


def drifting(seed, length=400):
    rng = np.random.default_rng(seed)
    x, base = rng.uniform(3, 9, length), rng.normal(50, 5, length)
    x[:2] = 3, 9
    residual = np.cumsum(rng.normal(0, 0.2, length)) * (x - 5) + rng.normal(0, 1, length)
    return x, base, residual


def test_it_is_the_textbook_filter_and_skips_missing_targets():
    x, base, residual = drifting(0)
    residual[[170, 250, 251]] = np.nan
    layer = {"kind": "kalman", "formula": "residual ~ x", "process_noise_var": 0.02, "observation_noise_var": 4.0}
    forecast = rows_of(frame_of(base + residual, base=base, x=x), [layer])["kalman"]["forecast"].to_numpy()
    regressors = np.column_stack([np.ones(400), np.pi * (x - 6) / 3])
    expected = textbook(regressors[FIRST:], residual[FIRST:], 0.02, 4.0)
    assert forecast == pytest.approx(base[START:] + expected[WARMUP:], rel=1e-10)


def test_each_group_has_a_filter_of_its_own():
    _, base, residual = drifting(1)
    side = np.arange(400) % 2
    layer = {"kind": "kalman", "process_noise_var": 0.1, "by": "side"}
    forecast = rows_of(frame_of(base + residual, base=base, side=side), [layer])["kalman"]["forecast"].to_numpy()
    for k in (0, 1):
        expected = textbook(np.ones((130, 1)), residual[FIRST + k :: 2], 0.1, 1.0)
        assert forecast[k::2] == pytest.approx(base[START + k :: 2] + expected[WARMUP // 2 :], rel=1e-10)


def test_overlapping_horizons_give_each_step_a_filter_that_waits_for_its_truths():
    _, base, residual = drifting(2)
    layer = {"kind": "kalman", "process_noise_var": 0.5}
    rows = rows_of(frame_of(base + residual, base=base), [layer], horizon=3, stride=1)["kalman"]
    for step in (1, 2, 3):
        # By now, the filter has forgotten where it began.
        own = rows.filter(rows["t"] >= 300, step=step)
        expected = base + textbook(np.ones((400, 1)), residual, 0.5, 1.0, delay=step)
        assert own["forecast"].to_numpy() == pytest.approx(expected[own["t"]], rel=1e-9)


def test_the_newest_residual_is_the_one_at_the_origin():
    _, base, residual = drifting(3)
    layer = {"kind": "kalman", "formula": "residual ~ last(residual)", "process_noise_var": 0.001}
    forecast = rows_of(frame_of(base + residual, base=base), [layer])["kalman"]["forecast"].to_numpy()
    usual = np.sqrt(np.mean(residual[FIRST:START] ** 2))
    regressors = np.column_stack([np.ones(260), np.append(0, residual[FIRST:-1]) / usual])
    expected = textbook(regressors, residual[FIRST:], 0.001, 1.0)
    assert forecast == pytest.approx(base[START:] + expected[WARMUP:], rel=1e-10)
