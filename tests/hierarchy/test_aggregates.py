"""Aggregates as series: their values, their inputs, and leaves that come and go."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tamcli
from tamcli.data import aggregates
from tamcli.engine.frames import history_frame
from tamcli.engine.inputs import read_panel
from tamcli.spec.load import load_spec
from tests.hierarchy.shops import KEYS, assert_coherent, make_frame, make_spec

TOTAL = pl.all_horizontal(pl.col(KEYS).is_null())
ONE_LEAF = (pl.col("zone") == "a2") & (pl.col("kind") == "x")


def history_of(frame, **keys):
    spec = load_spec(make_spec(**keys))
    return history_frame(read_panel(spec.data, frame, spec.hierarchy))


def test_every_level_holds_its_leaves_sums_means_and_shared_categories(monkeypatch):
    monkeypatch.setattr(aggregates, "BLOCK_CELLS", 1)
    frame = make_frame(30).with_columns(stock=pl.col("x") * 2, label=pl.col("state") + "!", size=pl.lit(2.0))
    summed = {"stock": {"kind": "observed-past", "aggregate": "sum"}, "size": {"kind": "static", "aggregate": "sum"}}
    found = history_of(frame, schema={"inputs": {"x": "known-future", "label": "known-future", **summed}})
    label = pl.when(pl.col("label").n_unique() == 1).then(pl.col("label").first()).otherwise(pl.lit("(mixed)"))
    levels = [[*nested, *crossed] for nested in ([], ["state"], ["state", "zone"]) for crossed in ([], ["kind"])]
    values = [pl.col("y", "stock", "size").sum(), pl.col("x").mean(), label]
    expected = pl.concat([frame.group_by(*level, "t").agg(values) for level in levels], how="diagonal")
    assert_frame_equal(found, expected.select(found.columns).sort(*KEYS, "t"))


def test_a_key_outside_the_hierarchy_is_never_summed_over():
    assert history_of(make_frame(5), hierarchy=[["state", "zone"]])["kind"].null_count() == 0


def test_a_leaf_counts_from_its_first_target_and_is_missed_until_it_has_ended():
    t = pl.col("t")
    frame = make_frame(30).with_columns(y=1.0).filter(~ONE_LEAF | (t.is_between(3, 19) & (t != 10)))
    expected = [5] * 3 + [6] * 7 + [None] + [6] * 9 + [None] * 3 + [5] * 7
    assert history_of(frame).filter(TOTAL)["y"].to_list() == expected


@pytest.mark.parametrize("formula", ["y ~ l(mean(y, 3)) + l(size)", "y ~ l(x) + l(last(y)) + l(size)"])
@pytest.mark.parametrize(
    "present", [pl.col("t") > 66, pl.col("t") < 64, ~pl.col("t").is_between(58, 75), pl.col("t") % 3 > 0]
)
def test_leaves_that_come_and_go_neither_leak_nor_break_the_sums(formula, present):
    frame = make_frame().with_columns(size=ONE_LEAF * 9.0 + (pl.col("kind") == "x")).filter(~ONE_LEAF | present)
    spec = make_spec({"inputs": {"x": "known-future", "size": "static"}}, formula=formula)
    whole = tamcli.backtest(spec, frame, start=61, stride=1).forecasts.drop("actual")
    assert_coherent(whole)
    for origin in (62, 65, 70, 80):
        ahead = frame.filter(pl.col("t") <= origin + 2) if "l(x)" in formula else frame.filter(pl.col("t") <= origin)
        known = ahead.with_columns(y=pl.when(pl.col("t") <= origin).then("y"))
        try:
            alone = tamcli.predict(tamcli.fit(spec, known, until=60), known)
        except tamcli.DataError as error:
            assert error.problems[0].code == "missing-future"
        else:
            assert_frame_equal(whole.filter(origin=origin), alone)


def test_sums_are_forecast_even_when_some_leaf_is_always_missing():
    frame = make_frame().with_columns(y=pl.when((pl.int_range(pl.len()) % 91 % 6 > 0) | (pl.col("t") < 20)).then("y"))
    forecast = tamcli.predict(tamcli.fit(make_spec(formula="y ~ l(mean(y, 9))"), frame), frame)
    assert_coherent(forecast)
    np.testing.assert_allclose(forecast.filter(TOTAL)["forecast"], 345, rtol=0.05)


def test_a_leaf_that_the_data_lacks_fails_a_strict_run():
    frame = make_frame()
    model = tamcli.fit(make_spec(formula="y ~ l(last(y))"), frame)
    assert_coherent(tamcli.predict(model, frame.filter(~ONE_LEAF)))
    with pytest.raises(tamcli.TamError, match="zone=a2, kind=x"):
        tamcli.predict(model, frame.filter(~ONE_LEAF), strict=True)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"hierarchy": [["state", "zoon"]]}, "Did you mean 'zone'"),
        ({"hierarchy": [["state"], ["state"]]}, "listed twice"),
        ({"hierarchy": ["state", "zone"]}, r"\[\[state, zone\]\]"),
        ({"hierarchy": [], "stack": ["reconcile"]}, "needs a hierarchy"),
        ({"schema": {"align": "end"}}, "one clock"),
        ({"stack": ["reconcile", "opera"]}, "only conformal may follow"),
        ({"stack": ["reconcile", {"kind": "conformal", "of": "tam"}]}, "would not add up"),
        ({"models": {"theirs": {"kind": "external", "column": "x"}}}, "aggregate: sum"),
    ],
)
def test_a_spec_that_cannot_add_up_is_refused(keys, message):
    with pytest.raises(tamcli.SpecError, match=message):
        load_spec(make_spec(**keys))


@pytest.mark.parametrize(
    ("stack", "expected"),
    [
        ([], ["reconcile", "conformal"]),
        (["opera"], ["opera", "reconcile", "conformal"]),
        (["opera", {"kind": "conformal", "of": "tam", "name": "bands"}], ["opera", "reconcile", "bands"]),
    ],
)
def test_reconcile_is_added_before_the_last_conformal(stack, expected):
    models = {"tam": "y ~ l(x)", "naive": "naive"}
    plan = tamcli.fit(make_spec(models=models, stack=stack), make_frame()).plan
    assert list(plan.stages) == expected
    assert plan.stages[expected[-1]].reads == ["reconcile"]
