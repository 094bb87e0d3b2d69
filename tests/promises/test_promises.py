"""The six promises, for every case in cases.py."""

import os
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tamcli
from tests.promises.cases import LENGTH, STEP, TRAINED, at, make_series

ORIGIN = TRAINED + 16
VALUES = ["forecast", "q0.1", "q0.5", "q0.9"]


def assert_same(one, other, tolerance=1e-6):
    assert one.height > 0
    assert_frame_equal(one, other, rel_tol=tolerance, abs_tol=1e-9, check_dtypes=False)


def after(step, delay=0):
    return pl.col("time") > at(step) - delay * STEP


def unknown_at(data, step, replacement):
    """With everything that is not yet known at an origin replaced."""
    delays = {"y": 0, "wind": 0, "price": 2}
    return data.with_columns(
        pl.when(after(step, delay)).then(replacement(pl.col(name))).otherwise(name).alias(name)
        for name, delay in delays.items()
    )


def last_forecast_step(case, origin):
    return origin + case.spec.get("gap", 0) + case.spec["horizon"]


def test_no_leak_when_the_unknown_is_changed_or_deleted(case):
    expected = tamcli.predict(case.model, case.data, origin=at(ORIGIN))
    changed = unknown_at(case.data, ORIGIN, lambda column: -7 * column + 1e4)
    deleted = unknown_at(case.data, ORIGIN, lambda column: None).filter(~after(last_forecast_step(case, ORIGIN)))
    for data in (changed, deleted):
        assert_same(tamcli.predict(case.model, data, origin=at(ORIGIN)), expected, 1e-12)


def test_no_leak_into_training(case):
    changed = unknown_at(case.data, TRAINED, lambda column: -7 * column + 1e4).with_columns(
        event=pl.when(after(TRAINED + 8)).then(pl.lit("a new level")).otherwise("event"),
        temperature=pl.when(after(TRAINED + 8)).then(500).otherwise("temperature"),
    )
    changed = pl.concat([changed, make_series("a later one", 1, first=TRAINED + 9, scale=1e3)])
    expected = tamcli.predict(case.model, case.data, origin=at(TRAINED))
    assert_same(tamcli.predict(case.fit(changed), case.data, origin=at(TRAINED)), expected, 1e-12)


def test_backtest_is_production(case):
    start = at(TRAINED + 1 + case.spec.get("gap", 0))
    rows = tamcli.backtest(case.spec, case.data, start=start, stride=8).forecasts.drop("actual")
    for origin in (TRAINED, ORIGIN, ORIGIN + 16):
        assert_same(rows.filter(origin=at(origin)), tamcli.predict(case.model, case.data, origin=at(origin)))


def test_update_then_predict_is_predict_alone_even_on_less_history(case, tmp_path):
    origin, model = ORIGIN + 16, case.model
    for step in (TRAINED + 3, TRAINED + 13, TRAINED + 13, TRAINED + 5, origin - 2):
        model = tamcli.update(model, case.data.filter(~after(step)))
    tamcli.save_model(model, tmp_path / "model.tam")
    needed = int(model.shard().series["clock"].min()) - model.plan.lookback(model.job) + 1
    # A missing value at the edge would be filled from further back.
    recent = case.data.filter(
        pl.col("time") >= model.grid.column(np.array([needed]), pl.Datetime())[0] - timedelta(days=2)
    )
    expected = tamcli.predict(case.model, case.data, origin=at(origin))
    assert_same(tamcli.predict(tmp_path / "model.tam", recent, origin=at(origin)), expected)


def test_repeatable_whatever_the_row_order_and_threads(case):
    shuffled = case.data.sample(fraction=1, shuffle=True, seed=case.seed)
    expected = tamcli.predict(case.model, case.data, origin=at(ORIGIN))
    is_network = any(
        type(model).__module__.startswith("tamcli.models.networks") for model in case.model.plan.models.values()
    )
    jobs = None if is_network else 1
    assert_same(tamcli.predict(case.fit(shuffled, jobs=jobs), shuffled, origin=at(ORIGIN), jobs=jobs), expected)
    assert_same(tamcli.predict(case.model, case.data, origin=at(ORIGIN)), expected, 0)


def test_given_a_model_no_series_affects_another(case):
    if case.couples_series:
        pytest.skip("a hierarchy ties its series together")
    together = tamcli.predict(case.model, case.data, origin=at(ORIGIN))
    assert_same(
        tamcli.predict(case.model, case.data.filter(shop="b"), origin=at(ORIGIN)), together.filter(shop="b"), 1e-5
    )


def odd_series():
    def series(name, y, first=0):
        return make_series(name, 5, first, holes=False).with_columns(y=y)

    return [
        series("constant", pl.lit(7.0)),
        series("zero", pl.lit(0.0)),
        series("spike", (pl.col("time") == at(TRAINED - 1)) * 500.0),
        series("short", pl.col("y"), first=TRAINED - 2),
        series("new", pl.col("y"), first=ORIGIN - 5),
        series("unseen", pl.col("y"), first=ORIGIN + 1),
        make_series("ended", 6, last=TRAINED - 80),
    ]


def test_numbers_are_sound_and_an_odd_series_fails_no_other(case):
    data = pl.concat([case.data, *odd_series()])
    model = case.fit(data)
    forecast = tamcli.predict(model, data, origin=at(ORIGIN)).drop_nulls("shop")
    values = forecast.select(VALUES).to_numpy()
    assert np.isfinite(values).all()
    assert (values >= 0).all()
    assert (np.diff(values[:, 1:]) >= 0).all()

    by_shop = {shop: rows for (shop,), rows in forecast.partition_by("shop", as_dict=True).items()}
    assert "ended" not in by_shop
    expected = {
        "constant": "constant-history",
        "zero": "constant-history",
        "short": "short-history",
        "new": "new-series",
    }
    assert {shop: set(by_shop[shop]["status"]) for shop in expected} == {shop: {one} for shop, one in expected.items()}
    assert set(by_shop["unseen"]["status"]) == {"new-series"}
    if not case.couples_series and "external" not in case.name:
        assert by_shop["constant"]["forecast"].to_list() == pytest.approx([7] * 4, abs=0.7)
        assert by_shop["zero"]["forecast"].max() < 0.5
    scored = forecast.join(data, on=["shop", "time"]).filter(pl.col("shop").is_in(["a", "b", "c", "short", "new"]))
    errors = scored.group_by("shop").agg((pl.col("forecast") / pl.col("y") - 1).abs().mean())["forecast"]
    assert len(errors) == 5
    assert errors.max() < 0.5


def test_a_missing_future_input_is_named(case):
    needed = case.model.plan.feeding([case.model.plan.final]).future_inputs()
    if not needed:
        pytest.skip("it reads no known-future input")
    hole = at(last_forecast_step(case, ORIGIN))
    data = case.data.with_columns(pl.when((pl.col("shop") != "b") | (pl.col("time") != hole)).then(needed[0]))
    with pytest.raises(tamcli.DataError, match=rf"(?s)'{needed[0]}'.*shop=b at {hole:%Y-%m-%d %H:%M}"):
        tamcli.predict(case.model, data, origin=at(ORIGIN))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(case, tmp_path, monkeypatch):
    path = tmp_path / "model.tam"
    tamcli.save_model(case.model, path)
    before = path.read_bytes()
    newer = tamcli.update(case.model, case.data.filter(~after(LENGTH - 10)))

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(tamcli.UsageError, match="No space left"):
        tamcli.save_model(newer, path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
