import numpy as np
import pytest

from tests.stack.runs import START, WARMUP, frame_of, rows_of

FIRST = START - WARMUP


def refits(regressors, target, window, every, penalty):
    """For each time from START, a new solve on the window as of the last refit."""
    forecasts = []
    for t in range(START, len(target)):
        known = [i for i in range(FIRST, t) if not np.isnan(target[i])]
        rows = known[: len(known) // every * every][-window:]
        x, y = regressors[rows], target[rows]
        forecasts.append(regressors[t] @ np.linalg.solve(x.T @ x + len(rows) * np.diag(penalty), x.T @ y))
    return np.array(forecasts)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, base = rng.uniform(3, 9, 330), rng.normal(50, 5, 330)
    x[:2] = 3, 9
    y = base + np.sin(np.arange(330) / 20) * x + rng.normal(0, 1, 330)
    y[[190, 240, 241]] = np.nan
    return x, base, y


@pytest.mark.parametrize(("window", "every"), [(25, 1), (25, 7), (5, 9), (500, 1)])
def test_residual_tracking_equals_explicit_refits(data, window, every):
    x, base, y = data
    layer = {"kind": "adaptive", "formula": "residual ~ l(x, ap=-1)", "window": window, "update_every": every}
    forecast = rows_of(frame_of(y, base=base, x=x), [layer])["adaptive"]["forecast"].to_numpy()
    regressors = np.column_stack([np.ones(330), np.pi * (x - 6) / 3])
    assert forecast == pytest.approx(base[START:] + refits(regressors, y - base, window, every, [0, 0.1]), rel=1e-8)


def test_with_the_target_on_the_left_it_replaces_the_base(data):
    x, base, y = data
    layer = {"kind": "adaptive", "formula": "y ~ l(forecast, ap=-30) + l(x, ap=-30)", "window": 30}
    forecast = rows_of(frame_of(y, base=base, x=x), [layer])["adaptive"]["forecast"].to_numpy()
    assert forecast == pytest.approx(refits(np.column_stack([np.ones(330), base, x]), y, 30, 1, [0, 0, 0]), rel=1e-7)


def test_it_reads_the_residuals_history_by_time():
    rng = np.random.default_rng(1)
    residual = rng.normal(size=330)
    layer = {"kind": "adaptive", "formula": "residual ~ l(lag(residual, 3), ap=-30) + l(mean(residual, 5), ap=-30)"}
    forecast = rows_of(frame_of(residual, base=0.0), [layer | {"window": 40}])["adaptive"]["forecast"].to_numpy()
    means = [residual[max(t - 5, 0) : t].sum() / 5 for t in range(330)]
    regressors = np.column_stack([np.ones(330), np.roll(residual, 3), means])
    assert forecast == pytest.approx(refits(regressors, residual, 40, 1, [0, 0, 0]), abs=1e-8)
