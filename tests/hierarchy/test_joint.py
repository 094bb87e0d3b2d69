"""`joint: true` against one dense least-squares problem over every node."""

import numpy as np
import polars as pl
import pytest

import tamcli
from tamcli.models.additive import joint_solve
from tamcli.spec.load import load_spec
from tests.hierarchy.shops import KEYS, LEAVES, assert_coherent, is_leaf, make_frame, make_spec, summing_matrix


def joint_spec(formula="y ~ l(x)", **settings):
    return make_spec(models={"tam": {"formula": formula, "joint": True, **settings}}, horizon=1, quantiles=[])


def test_it_minimises_the_weighted_squared_error_of_every_node():
    frame, ap, length = make_frame(61), -1.5, 60
    frame = frame.with_columns(y=pl.when((pl.col("t") != 7) | (pl.col("zone") != "b1")).then("y"))
    spec = joint_spec(f"y ~ l(x, scaled=1, ap={ap})", formulas={"state=a, kind=y": "y ~ 1"})
    found = tamcli.backtest(spec, frame, start=length).models.filter(model="tam")

    x, y = (frame[name].to_numpy().reshape(len(LEAVES), -1) for name in ("x", "y"))
    y, known = y[:, :length], ~np.isnan(y[:, :length])
    # design[leaf, time] picks that leaf's intercept and slope from all the coefficients.
    design, ridge = np.zeros((6, length + 1, 12)), np.zeros(12)
    for i, (state, _, kind) in enumerate(LEAVES):
        seen = x[i, :length][known[i]]
        design[i, :, 2 * i] = 1
        design[i, :, 2 * i + 1] = (2 * (x[i] - seen.min()) / np.ptp(seen) - 1) * ((state, kind) != ("a", "y"))
        ridge[2 * i + 1] = known[i].sum() * 10**ap
    nodes = found.select(KEYS).rows()
    summing, leaves = summing_matrix(nodes), np.array([is_leaf(node) for node in nodes])
    used = summing @ ~known == 0
    columns, targets = np.einsum("nl,ltp->ntp", summing, design[:, :length]), summing @ np.nan_to_num(y)

    def solved(weights):
        system = np.einsum("nt,ntp,ntq->pq", used * weights[:, None], columns, columns)
        penalty = np.diag(ridge * weights[leaves].repeat(2))
        return np.linalg.solve(system + penalty, np.einsum("nt,ntp,nt->p", used * weights[:, None], columns, targets))

    alone = solved(leaves * 1.0)
    together = solved(used.sum(1) / (used * (targets - columns @ alone) ** 2).sum(1))
    expected = summing @ design[:, length] @ together
    assert np.abs(expected - summing @ design[:, length] @ alone).max() > 0.05
    np.testing.assert_allclose(found["forecast"], expected, rtol=1e-8)


@pytest.mark.parametrize("pool", ["none", "full", "partial"])
def test_a_noisy_leading_sign_that_only_the_sums_reveal_is_weighed_more(pool, monkeypatch):
    """Each x is a noisy view of what moves all leaves. Alone a leaf must discount it; in a sum the noise cancels."""
    rng = np.random.default_rng(1)
    common = np.tile(rng.normal(0, 4, 400), len(LEAVES))
    frame = make_frame(400).with_columns(
        x=common + rng.normal(0, 5, len(common)), y=50 + common + rng.normal(size=len(common))
    )

    def error_of_total():
        rows = tamcli.backtest(joint_spec(pool=pool), frame, start=300).models.filter(model="tam")
        assert_coherent(rows)
        total = rows.filter(pl.all_horizontal(pl.col(KEYS).is_null()))
        return ((total["actual"] - total["forecast"]) ** 2).mean()

    together = error_of_total()
    monkeypatch.setattr(joint_solve, "conjugate_gradients", lambda _, __, right, **___: (0 * right, True))
    assert together < 0.95 * error_of_total()


def test_an_aggregates_parts_are_its_leaves_and_feed_a_layer():
    spec = joint_spec(formulas={"kind=y": "y ~ l(last(y))"}) | {"stack": ["kalman"]}
    assert_coherent(tamcli.backtest(spec, make_frame(), start=80).forecasts)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (joint_spec() | {"hierarchy": []}, "needs a hierarchy"),
        (joint_spec("log(y) ~ l(x)"), "does not add up"),
        (joint_spec(loss="huber"), "squared errors"),
        (joint_spec(joint=False, formulas={"kind=y": "y ~ 1"}), "Add joint: true"),
        (joint_spec(formulas={"knid=y": "y ~ 1"}), "Did you mean 'kind'"),
        (joint_spec(formulas={"kind=y": "y ~ l(lag(y, 1)) + y"}), "would leak"),
    ],
)
def test_what_cannot_be_fitted_jointly_is_refused(spec, message):
    with pytest.raises(tamcli.SpecError, match=message):
        load_spec(spec)


def test_a_node_that_is_not_in_the_data_is_named():
    with pytest.raises(tamcli.DataError, match="Did you mean 'a1'"):
        tamcli.fit(joint_spec(formulas={"zone=a11": "y ~ 1"}), make_frame())


def test_a_fit_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(joint_solve, "MAX_ROOT_BYTES", 100)
    with pytest.raises(tamcli.SpecError, match="pool: full"):
        tamcli.fit(joint_spec(), make_frame())
