import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import tamcli
from tamcli.data.panel import NEVER
from tests.frames import daily, day, panel_of

NAN = np.nan


def frame_of(rows, *more):
    return pl.DataFrame(rows, schema=["id", "time", "y", *more], orient="row")


@pytest.mark.parametrize("seed", range(5))
def test_ragged_unsorted_rows_land_at_their_series_and_time(seed):
    rng = np.random.default_rng(seed)
    truth = {
        (s, t): rng.normal()
        for s in "abcd"
        for t in range(rng.integers(10), rng.integers(15, 40))
        if rng.random() < 0.8
    }
    panel = panel_of(
        frame_of([(*key, y) for key, y in truth.items()]).sample(fraction=1, shuffle=True, seed=seed), series="id"
    )
    names = panel.keys["id"].to_numpy()[panel.series]
    assert {(s, t): y for s, t, y in zip(names, panel.times, panel.target, strict=True) if y == y} == truth
    for series, name in enumerate("abcd"):
        times = np.arange(-2, 45)
        newest = [max((u for s, u in truth if s == name and u <= t), default=NEVER) for t in times]
        assert panel.newest_target(np.full(len(times), series), times).tolist() == newest


def test_until_hides_later_rows_and_unpublished_inputs():
    frame = frame_of([(s, t, t, 10 * t) for s, first in (("a", 0), ("b", 2), ("c", 9)) for t in range(first, 10)], "p")
    known = panel_of(frame, series="id", inputs={"p": {"kind": "observed-past", "delay": 2}}).until(np.full(3, 4))
    assert known.lengths.tolist() == [5, 3, 0]
    assert_array_equal(known.columns["p"], [0, 10, 20, NAN, NAN, 20, NAN, NAN])


@pytest.mark.parametrize(("rule", "y", "x"), [("sum", 7, 2), ("mean", 3.5, 2), ("last", 5, 3)])
def test_duplicates_are_merged_as_asked(rule, y, x):
    frame = frame_of([("a", 0, 1, 0), ("a", 1, 2, 1), ("a", 2, None, 0), ("a", 1, 5, 3), ("a", 2, None, 0)], "x")
    panel = panel_of(frame, duplicates=rule, inputs={"x": "known-future"})
    assert_array_equal(panel.target, [1, y, NAN])
    assert panel.columns["x"][1] == x


def test_duplicates_are_shown_with_the_column_that_tells_them_apart():
    frame = pl.concat([daily(10, store="a"), daily(10, 1, store="b")])
    with pytest.raises(
        tamcli.DataError, match=r"(?s)10 have more than one row.*'store' tells them apart.*2024-01-01: 2 rows"
    ):
        tamcli.fit({"schema": {"time": "time", "target": "y"}, "horizon": 1, "formula": "y ~ 1"}, frame)


def test_absent_rows_are_zero_up_to_the_newest_target_but_empty_ones_stay_missing():
    frame = frame_of([("a", 0, 3), ("a", 2, None), ("a", 3, 1), ("b", 1, 2), ("b", 5, 2), ("b", 6, None)])
    assert_array_equal(panel_of(frame, series="id", absent="zero").target, [3, 0, NAN, 1, 0, 0, 2, 0, 0, 0, 2, NAN])


def test_every_problem_is_listed_at_once():
    frame = frame_of(
        [("a", 0, 1.0, 1, 1), ("a", 1, np.inf, 1, -1), ("a", 2, 1.0, 2, 1), ("a", 2, 1.0, 2, 1)], "size", "w"
    )
    with pytest.raises(tamcli.DataError) as caught:
        panel_of(frame, series="id", inputs={"size": "static"}, weight="w")
    assert {problem.code for problem in caught.value.problems} == {"infinite", "weight", "duplicates", "static-varies"}


def test_ids_stay_apart_and_come_back_unchanged(tmp_path):
    pl.concat([daily(30, shop="007"), daily(30, 1, shop="7")]).write_csv(tmp_path / "data.csv")
    settings = {"schema": {"time": "time", "target": "y", "series": "shop"}, "horizon": 1, "formula": "y ~ 1"}
    forecast = tamcli.predict(tamcli.fit(settings, tmp_path / "data.csv"), tmp_path / "data.csv")
    assert forecast.select("shop", "time").rows() == [("007", day(30)), ("7", day(30))]
