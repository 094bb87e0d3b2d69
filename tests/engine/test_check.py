import numpy as np
import polars as pl
import pytest

import tamcli
from tests.frames import daily, day, spec

DATA = pl.concat([daily(207, shop=name, seed=i, future=7) for i, name in enumerate("ab")])
SCHEMA = {"series": "shop"}
Y = pl.col("y")


def codes(problems):
    return sorted(problem.code for problem in problems)


def with_inputs(**kinds):
    return spec(schema=SCHEMA | {"inputs": {"x": "known-future", **kinds}})


def test_clean_data_passes_and_is_described():
    result = tamcli.schema_check(with_inputs(), DATA)
    assert (result.ok, result.warnings) == (True, [])
    assert result.data == {
        "rows": 414,
        "series": 2,
        "frequency": "1d",
        "first": "2024-01-01",
        "last": "2024-07-25",
        "target_count": 400,
        "target_sum": pytest.approx(DATA["y"].sum()),
    }
    assert [check for check, outcome in result.checks.items() if outcome == "skipped"] == ["model", "novelty", "ranges"]


def test_one_problem_hides_no_other():
    data = pl.concat([DATA, DATA.head(2)]).with_columns(size=pl.col("x"), copy=Y)
    result = tamcli.schema_check(with_inputs(size="static", copy="known-future", absent="known-future"), data)
    assert codes(result.problems) == ["duplicates", "leak", "missing-column", "static-varies"]
    assert result.checks["future"] == "skipped"


NOISE = pl.Series(np.random.default_rng(9).normal(size=DATA.height))


@pytest.mark.parametrize(
    ("column", "kind", "found"),
    [
        (Y, "known-future", "equal to the target 'y' at the same time"),
        (Y.shift(3).over("shop"), "known-future", "equal to the target 'y' 3 steps back"),
        (Y.shift(6).over("shop") / 1000, "known-future", "a near copy of the target 'y' 6 steps back"),
        (Y + 0.03 * NOISE, "known-future", "a near copy"),
        ((Y / 3).exp(), "known-future", "a function of"),
        (Y.shift(-1).over("shop"), "observed-past", "1 step ahead"),
        (Y - pl.col("x"), "known-future", "add up to the target"),
        (Y.shift(7).over("shop"), "known-future", None),
        (Y + NOISE, "known-future", None),
        (Y, "observed-past", None),
        (pl.int_range(pl.len()), "known-future", None),
    ],
)
def test_a_column_made_from_too_recent_a_target_is_a_leak(column, kind, found):
    problems = tamcli.schema_check(with_inputs(z=kind), DATA.with_columns(z=column)).problems
    assert [found in problem.message for problem in problems] == ([True] if found else [])


def test_gaps_and_stale_series_warn_while_a_hole_in_the_horizon_fails():
    data = pl.concat([DATA.filter(pl.col("time") != day(50)), daily(90, shop="gone")])
    result = tamcli.schema_check(with_inputs(), data.with_columns(x=pl.when(pl.col("time") != day(203)).then("x")))
    assert (codes(result.problems), codes(result.warnings)) == (["missing-future"], ["gaps", "stale"])
    assert result.warnings[1].samples == ("shop=gone, last target at 2024-03-30",)


def test_too_little_history_for_the_lags_fails():
    assert codes(tamcli.schema_check(spec("y ~ lag(y, 300)", schema=SCHEMA), DATA).problems) == ["short-history"]


@pytest.fixture(scope="module")
def model():
    return tamcli.fit(
        with_inputs(p="observed-past", sky="known-future"), DATA.with_columns(p=NOISE, sky=pl.lit("clear"))
    )


@pytest.mark.parametrize(
    ("kind", "change", "problems", "warnings"),
    [
        ("observed-past", lambda data: data, [], []),
        ("known-future", lambda data: data, ["input-kind"], []),
        ({"kind": "observed-past", "delay": 1}, lambda data: data, ["input-kind"], []),
        (
            "observed-past",
            lambda data: data.filter(pl.col("time").dt.weekday() == 1),
            ["changed", "missing-future"],
            [],
        ),
        (
            "observed-past",
            lambda data: data.with_columns(pl.col("time").cast(pl.Datetime("us", "UTC"))),
            ["changed"],
            [],
        ),
        ("observed-past", lambda data: data.with_columns(x=pl.col("x") * 1000), ["out-of-range"], []),
        ("observed-past", lambda data: data.with_columns(y=Y / 1000), ["out-of-range"], []),
        (
            "observed-past",
            lambda data: data.with_columns(sky=pl.lit("grey"), shop=pl.col("shop").replace("b", "c")),
            [],
            ["new-level", "new-series"],
        ),
    ],
)
def test_against_a_model(model, kind, change, problems, warnings):
    data = change(DATA.with_columns(p=NOISE, sky=pl.lit("clear")))
    result = tamcli.schema_check(with_inputs(p=kind, sky="known-future"), data, model=model)
    assert (codes(result.problems), codes(result.warnings)) == (problems, warnings)


def test_the_estimated_model_size_is_near_the_true_one(model, tmp_path):
    tamcli.save_model(model, tmp_path / "model.tam")
    estimate = tamcli.schema_check(model.spec, DATA.with_columns(p=NOISE, sky=pl.lit("clear"))).estimates["model_bytes"]
    assert 0.5 < estimate / (tmp_path / "model.tam").stat().st_size < 2
