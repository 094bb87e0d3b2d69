import numpy as np
import polars as pl
import pytest

from tamcli.stack.mixing import head_start, online_weights
from tests.stack.runs import START, coverage, frame_of, pinball, rmse, rows_of

ALGORITHMS = pytest.mark.parametrize("algorithm", ["mlpol", "ewa"])


def test_without_a_head_start_the_weights_are_mlpols():
    total, squares = np.array([[[3.0, -1.0, 1.0]]]), np.array([[[5.0, 2.0, 1.0]]])
    weights = online_weights("mlpol", 0, np.full((1, 1, 3), 1 / 3), total, squares, np.array([[4.0]]), np.array([6.0]))
    expected = np.array([3 / 9, 0, 1 / 5])
    assert weights[0, 0] == pytest.approx(expected / expected.sum())


@ALGORITHMS
def test_the_regret_bound_holds_against_an_adversary_who_sees_the_weights(algorithm):
    """The truth is always the end that the mix is further from, which makes following the leader lose every round."""
    rounds, experts, head = 3000, np.array([0.0, 1.0, 0.3]), head_start(1)
    total, squares, largest, lost = np.zeros((1, 1, 3)), np.zeros((1, 1, 3)), np.zeros((1, 1)), np.zeros(4)
    for seen in range(rounds):
        mix = online_weights(algorithm, head, np.full((1, 1, 3), 1 / 3), total, squares, largest, np.array([seen]))
        mix = mix[0, 0] @ experts
        truth = float(mix < 0.5)
        regret = np.sign(mix - truth) * (mix - experts)
        total, squares, largest = total + regret, squares + regret**2, np.maximum(largest, (regret**2).max())
        lost += np.abs(np.append(mix, experts) - truth)
    assert lost[0] - lost[1:].min() < np.sqrt(3 * rounds * np.log(rounds)) / 2


@ALGORITHMS
@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_regret_stays_bounded_when_the_warm_ups_favourite_turns_bad(algorithm, loss):
    rounds = 2500
    y = np.random.default_rng(0).random(START + rounds).round()
    early = np.arange(len(y)) < START
    frame = frame_of(y, a=np.where(early, y, 1 - y), b=np.where(early, 1 - y, 0.8 * y + 0.1), c=0.5)
    rows = rows_of(frame, [{"kind": "opera", "algorithm": algorithm, "loss": loss}], experts="abc")
    power = 2 if loss == "square" else 1
    lost = {name: ((own["actual"] - own["forecast"]).abs() ** power).sum() for name, own in rows.items()}
    assert lost["opera"] - lost["b"] < np.sqrt(3 * rounds * np.log(rounds))
    assert lost["c"] - lost["b"] > 2 * np.sqrt(3 * rounds * np.log(rounds))


@ALGORITHMS
def test_it_finds_the_best_convex_mix(algorithm):
    rng = np.random.default_rng(1)
    y = rng.normal(size=1500)
    frame = frame_of(y, a=y + rng.normal(0, 1, 1500), b=y + rng.normal(0, 2, 1500), c=y + 30)
    rows = rows_of(frame, [{"kind": "opera", "algorithm": algorithm}], experts="abc")
    assert rmse(rows["opera"].tail(800)) < 1.08 * np.sqrt(1 / (1 + 1 / 4))


def test_an_expert_without_a_forecast_sleeps():
    rng = np.random.default_rng(2)
    y = rng.normal(0, 10, 400)
    good, poor = y + rng.normal(0, 0.1, 400), y + rng.normal(0, 3, 400)
    good[250:300], poor[290:300] = np.nan, np.nan
    rows = rows_of(frame_of(y, a=good, b=poor), ["opera"], experts="ab")["opera"]
    alone = rows.filter(pl.col("t").is_between(250, 289))
    assert alone["forecast"].to_numpy() == pytest.approx(poor[250:290])
    assert set(alone["status"]) == {"ok"}
    assert set(rows.filter(pl.col("t").is_between(290, 299))["status"]) == {"missing-input"}
    assert rmse(rows.filter(pl.col("t") >= 300)) < 0.3


@pytest.mark.parametrize(("spreads", "share"), [((1, 1, 1), 1.01), ((1, 1, 4), 0.6)])
def test_many_short_series_match_the_plain_mean_and_learn_from_each_other(spreads, share):
    rng = np.random.default_rng(3)
    sizes = 10.0 ** rng.uniform(-2, 2, (400, 1))
    y = rng.normal(size=(400, 24))
    experts = {name: y + rng.normal(0, spread, y.shape) for name, spread in zip("abc", spreads, strict=True)}
    frame = frame_of(y * sizes, **{name: values * sizes for name, values in experts.items()})
    rows = rows_of(frame, ["opera"], experts="abc", start=18, horizon=3, warmup=5)["opera"]
    ours = rows["forecast"].to_numpy().reshape(400, 6) / sizes - y[:, 18:]
    assert ours.std() < share * (sum(experts.values()) / 3 - y)[:, 18:].std()


def test_the_pinball_loss_calibrates_point_experts_and_mixes_their_quantiles():
    rng = np.random.default_rng(4)
    signal = rng.normal(0, 5, 1500)
    frame = frame_of(signal + rng.normal(size=1500), a=signal, b=signal + rng.normal(0, 3, 1500))
    rows = rows_of(frame, [{"kind": "opera", "loss": "pinball"}], experts="ab")["opera"]
    assert coverage(rows) == pytest.approx(0.8, abs=0.04)
    # The pinball loss of a standard normal's own quantile is its density there.
    assert pinball(rows) < 1.06 * (2 * 0.1755 + 0.3989) / 3


def test_the_largest_numbers_allowed_do_not_overflow():
    y = np.random.default_rng(5).normal(size=300) * 1e98
    rows = rows_of(frame_of(y, a=y * 1.01, b=0.0), ["opera"], experts="ab")
    assert rmse(rows["opera"]) < rmse(rows["b"]) / 4
