from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tamcli
from tamcli.authoring import recipe
from tamcli.authoring.writing import Draft
from tamcli.spec.document import read_document
from tests.frames import daily


@pytest.fixture(autouse=True)
def without_torch(monkeypatch):
    monkeypatch.setattr(recipe, "find_spec", lambda name: None)


def shops():
    parts = [
        daily(80, 10 * s + i, store=s, item=item, floor=50.5 * s) for s in (1, 2, 3) for i, item in enumerate("ab")
    ]
    return pl.concat(parts).with_columns(promo=(pl.col("x") > 1).cast(int)).sample(fraction=0.95, shuffle=True, seed=0)


def test_it_finds_the_time_keys_and_statics_and_takes_no_covariate_unasked():
    draft = tamcli.init(shops(), 7, target="Y")
    assert draft.values["schema"] == {
        "time": "time",
        "target": "y",
        "series": ["item", "store"],
        "frequency": "1d",
        "inputs": {"floor": "static"},
    }
    assert "# Not used: x, promo" in draft.text


def test_what_cannot_be_inferred_is_asked_or_else_named():
    with pytest.raises(tamcli.UsageError, match="--target: one of y, x"):
        tamcli.init(daily(), 7)
    answers = iter(["x", "1w"])
    spec = tamcli.init(daily(), ask=lambda question, choices: next(answers)).spec
    assert (spec.data.target, str(spec.horizon)) == (["x"], "1w")


def test_a_repeated_hour_is_a_fault_and_not_a_second_series():
    hours = pl.datetime_range(datetime(2024, 10, 1), datetime(2024, 11, 1), "1h", time_zone="Europe/Paris", eager=True)
    frame = pl.DataFrame({"time": hours.dt.replace_time_zone(None), "y": 1.5, "flag": np.arange(len(hours)) % 2})
    with pytest.raises(tamcli.DataError, match=r"(?s)2024-10-27 02:00.*--set"):
        tamcli.init(frame, 24, target="y")
    assert tamcli.init(frame, 24, target="y", timezone="Europe/Paris").spec.data.series == []


def seasonal_data(times, period, kind, count=3):
    rng, t = np.random.default_rng(0), np.arange(len(times))
    wave = np.sin(2 * np.pi * t / period) if period > 1 else t / len(t) * 20
    draw = {
        "smooth": lambda: 100 + 20 * wave + rng.normal(0, 3, len(t)),
        "signed": lambda: 20 * wave + rng.normal(0, 3, len(t)),
        "sparse": lambda: rng.poisson(0.3 * (1.2 + wave)),
    }[kind]
    return pl.concat([pl.DataFrame({"id": f"s{i}", "when": times, "sold [kg]": draw()}) for i in range(count)])


def dates(every, count):
    return pl.date_range(date(1950, 1, 1), date(2050, 1, 1), every, eager=True).head(count)


@pytest.mark.parametrize(
    ("times", "period", "kind", "horizon"),
    [
        (pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 3, 10, 23), "1h", eager=True), 24, "signed", 24),
        (pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 20), "30m", eager=True), 48, "smooth", 3),
        (dates("1d", 300), 7, "smooth", 14),
        (dates("1d", 300), 7, "sparse", 7),
        (dates("1w", 260), 52.18, "smooth", 8),
        (dates("1mo", 96), 12, "smooth", 12),
        (dates("1q", 60), 4, "smooth", 4),
        (dates("1y", 40), 1, "smooth", 3),
        (pl.Series(range(300)), 11, "smooth", 5),
    ],
    ids=["hourly", "intraday", "daily", "intermittent", "weekly", "monthly", "quarterly", "yearly", "integer"],
)
def test_the_spec_beats_seasonal_naive_on_every_kind_of_data(times, period, kind, horizon):
    data = seasonal_data(times, period, kind)
    result = tamcli.backtest(tamcli.init(data, horizon, time="when").spec, data)
    errors = dict(result.metrics.select("model", "rmse").rows())
    assert errors[result.trial.final] < 0.9 * errors["seasonal_naive"]


def test_a_dozen_points_still_get_a_spec_that_forecasts():
    data = seasonal_data(dates("1mo", 12), 12, "smooth", count=1)
    forecast = tamcli.predict(tamcli.fit(tamcli.init(data, 6).spec, data), data)
    assert forecast["forecast"].is_between(60, 140).all()


@pytest.mark.parametrize(
    "name", ["NO", "null", "1e3", "007", "a: b", "x, y", " é #", "a\tb\x1b", "{", "a  + b", "12:30", "1d"]
)
def test_any_name_is_written_so_that_it_reads_back_the_same(name, tmp_path):
    long = " + ".join([f"l(`{name}`)"] * 30)
    values = {
        "schema": {"time": name, "inputs": {name: {"issued": name}}},
        "stack": [name, {"formula": long}],
        "gap": [1e-7, None, True],
    }
    Draft(values, {(): f"about {name}\nmore", ("stack", 1): name}).save(tmp_path / "spec.yaml")
    assert read_document(tmp_path / "spec.yaml").values == values


def test_the_command_overwrites_nothing_without_force_and_takes_schema_keys(tam):
    Path("data.csv").write_text(
        "day;sold\n" + "".join(f"0{m}/0{m}/2024;1,5\n0{m}/0{m}/2024;2\n" for m in range(1, 2)) + "02/01/2024;3\n"
    )
    assert "time_format" in tam("init", "data.csv", "--horizon", 1, status=2).stderr
    command = ["init", "data.csv", "--horizon", 1, "--set", "time_format=day-first", "--set", "duplicates=sum"]
    tam(*command)
    assert tamcli.load_spec("spec.yaml").data.duplicates == "sum"
    Path("spec.yaml").write_text("mine")
    assert "--force" in tam(*command, status=2).stderr
    assert Path("spec.yaml").read_text() == "mine"
    tam(*command, "--force")
    assert tamcli.schema_check("spec.yaml", "data.csv").data["target_sum"] == 6.5
