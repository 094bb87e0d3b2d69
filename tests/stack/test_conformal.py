from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tamcli.stack.quantiles import sample_quantiles
from tests.stack.runs import coverage, frame_of, pinball, rows_of

TWICE = [{"kind": "conformal", "name": "first"}, "conformal"]


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_sample_quantiles_are_weibulls_inside_the_sample_and_finite_beyond():
    sample, levels = np.sort(noise(19)), np.array([[0.001, 0.1, 0.37, 0.9, 0.999]])
    found = sample_quantiles(sample[None], np.array([[19]]), levels)[0]
    assert found[1:4] == pytest.approx(np.quantile(sample, levels[0, 1:4], method="weibull"))
    assert -20 < found[0] < sample[0] < sample[-1] < found[-1] < 20


@pytest.mark.parametrize("factor", [4, 1 / 4])
def test_coverage_holds_after_a_variance_shift(factor):
    y = noise((8, 900)) * np.where(np.arange(900) < 400, 1, factor)
    rows = rows_of(frame_of(y, base=0.0), ["conformal"], start=400, warmup=200)["conformal"]
    assert coverage(rows) == pytest.approx(0.8, abs=0.025)
    assert coverage(rows.filter(pl.col("t").is_between(430, 530))) == pytest.approx(0.8, abs=0.1)


def test_gamma_restores_coverage_after_a_bias_that_split_conformal_misses():
    y = noise(1200) + 2.0 * (np.arange(1200) >= 400)
    stack = [{"kind": "conformal", "name": str(g), "of": "base", "gamma": g, "window": 0} for g in (0.0, 0.02)]
    rows = rows_of(frame_of(y, base=0.0), stack, start=400, warmup=300)
    below = {name: (rows[name]["actual"] < rows[name]["q0.5"]).mean() for name in ("0.0", "0.02")}
    assert below["0.0"] < 0.1
    assert below["0.02"] == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("errors", [2, 5, 12])
def test_few_errors_still_reach_the_nominal_coverage(errors):
    covered = [
        coverage(rows_of(frame_of(noise(38, seed), base=0.0), ["conformal"], start=30, warmup=errors)["conformal"])
        for seed in range(30)
    ]
    assert 0.76 < np.mean(covered) < 0.93


def test_each_step_of_a_random_walk_is_covered():
    frame = frame_of(np.cumsum(noise((150, 100)), axis=1))
    rows = rows_of(frame, ["conformal"], start=70, horizon=6, warmup=30, stride=1, models={"naive": {"kind": "naive"}})
    for _, own in rows["conformal"].group_by("step"):
        assert coverage(own) == pytest.approx(0.8, abs=0.035)


def test_intervals_follow_errors_that_grow_with_the_level():
    level = 10 ** np.random.default_rng(1).uniform(1, 2.3, 2500)
    rows = rows_of(frame_of(level * (1 + noise(2500) / 10), base=level), ["conformal"], start=600, warmup=400)
    for _, own in rows["conformal"].group_by(pl.col("forecast") > 45):
        assert coverage(own) == pytest.approx(0.8, abs=0.05)


def test_intervals_follow_the_time_of_day():
    y = noise(3000) * np.where(np.arange(3000) % 24 < 12, 1, 4)
    frame = frame_of(y, base=0.0).with_columns(t=datetime(2024, 1, 1) + pl.col("t") * timedelta(hours=1))
    rows = rows_of(frame, ["conformal"], start="2024-03-01", horizon=3, warmup=1400)
    for _, own in rows["conformal"].group_by(pl.col("t").dt.hour() < 12):
        assert coverage(own) == pytest.approx(0.8, abs=0.09)


def test_quantiles_that_are_good_already_are_not_damaged():
    rows = rows_of(frame_of(noise((40, 330)), base=0.0), TWICE, horizon=4, warmup=120)
    assert pinball(rows["conformal"]) < 1.005 * pinball(rows["first"])
    assert (rows["conformal"]["q0.5"] - rows["first"]["q0.5"]).abs().mean() < 0.01


def test_quantiles_that_are_too_narrow_are_widened():
    y = noise((20, 500)) * np.where(np.arange(500) < 150, 1, 3)
    models = {"tam": {"formula": "y ~ 1", "loss": "pinball"}}
    rows = rows_of(frame_of(y), ["conformal"], start=200, warmup=50, models=models)
    assert coverage(rows["tam"]) < 0.55
    assert coverage(rows["conformal"]) == pytest.approx(0.8, abs=0.04)


def test_intermittent_counts_get_whole_quantiles_near_the_true_ones():
    rate = np.random.default_rng(2).choice([0.05, 0.3, 1.2], (300, 1))
    y = np.random.default_rng(3).poisson(rate, (300, 90)).astype(float)
    rows = rows_of(frame_of(y, base=rate), ["conformal"], start=70, warmup=40)["conformal"]
    truth = {"q0.1": (0, 0, 0), "q0.5": (0, 0, 1), "q0.9": (0, 1, 3)}
    best = rows.with_columns(pl.col("forecast").replace([0.05, 0.3, 1.2], q).alias(name) for name, q in truth.items())
    floored = rows.with_columns(pl.col(list(truth)).clip(0))
    assert (rows["q0.9"] % 1 == 0).all()
    assert pinball(floored) < 1.08 * pinball(best)


def test_a_base_that_was_perfect_does_not_blow_up_at_its_first_error():
    line = np.arange(300) * 0.1
    y = line + np.where(np.arange(300) < 220, 1e-13, 1) * noise(300)
    rows = rows_of(frame_of(y, base=line), ["conformal"])["conformal"]
    assert (rows["q0.9"] - rows["q0.1"]).max() < 30
    assert coverage(rows.tail(50)) > 0.65


def test_a_typo_in_the_target_is_soon_forgotten():
    y = noise(400)
    y[250] = 1e9
    rows = rows_of(frame_of(y, base=0.0), ["conformal"])["conformal"].filter(pl.col("t") > 280)
    assert (rows["q0.9"] - rows["q0.1"]).max() < 5
