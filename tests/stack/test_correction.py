"""What `kalman` and `adaptive` both promise with their defaults."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tamcli
from tamcli.stack import pieces
from tests.promises.cases import all_cases, at, make_data
from tests.stack.runs import START, frame_of, rmse, rows_of, spec_of

pytestmark = pytest.mark.parametrize("kind", ["kalman", "adaptive"])

SHAPES = {
    "one long series": {"shape": (1, 900), "start": 500, "warmup": 200, "horizon": 1},
    "overlapping horizons": {"shape": (1, 900), "start": 500, "warmup": 200, "horizon": 6},
    "many short series": {"shape": (300, 60), "start": 36, "warmup": 12, "horizon": 3},
}


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("case", SHAPES)
def test_a_perfect_base_is_left_alone_and_a_broken_one_mended(kind, case):
    settings = dict(SHAPES[case])
    y = noise(settings.pop("shape"))
    rows = rows_of(frame_of(y, base=0.0), [kind], **settings)
    assert rmse(rows[kind]) < 1.01 * rmse(rows["base"])
    y[:, settings["start"] + 2 :] += 8
    rows = rows_of(frame_of(y, base=0.0), [kind], **settings)
    assert rmse(rows[kind]) < (0.65 if len(y) > 1 else 0.25) * rmse(rows["base"])


def test_an_outlier_does_not_linger(kind):
    y = noise(500)
    y[300] = 1e4
    rows = rows_of(frame_of(y, base=0.0), [kind])
    assert rmse(rows[kind].filter(pl.col("t") > 303)) < 1.15
    y[400:] += 1000
    assert rmse(rows_of(frame_of(y, base=0.0), [kind])[kind].filter(pl.col("t") > 470)) < 20


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_scale_of_the_data_changes_nothing(kind, scale):
    y = np.cumsum(noise(300))
    plain, scaled = (rows_of(frame_of(y * s, base=s), [kind])[kind]["forecast"].to_numpy() / s for s in (1.0, scale))
    assert scaled == pytest.approx(plain, abs=1e-6)


def test_it_follows_an_effect_that_changes(kind):
    x, y = noise(500, 1), noise(500) / 3
    y += np.where(np.arange(500) < 250, 3, 6) * x
    layer = {"kind": kind, "add_base_effects": True, "formula": "y ~ 1"}
    named = {"kind": kind, "name": "named", "of": "tam", "add_base_effects": False, "formula": "residual ~ effect(x)"}
    rows = rows_of(frame_of(y, x=x), [layer, named], models={"tam": {"formula": "y ~ s(x)"}})
    late = {name: rmse(own.filter(pl.col("t") > 330)) for name, own in rows.items()}
    assert late["tam"] > 2.5
    assert max(late[kind], late["named"]) < 0.5


def test_the_stride_changes_no_forecast(kind):
    frame = frame_of(np.cumsum(noise((2, 1700)), axis=1), base=0.0)
    every, some = (rows_of(frame, [kind], start=1600, stride=n, horizon=4, warmup=1550)[kind] for n in (1, 7))
    assert_frame_equal(every.join(some, on=["id", "origin"], how="semi", maintain_order="left"), some)


def test_holes_and_fallbacks_leave_the_state_finite(kind):
    y, base, x = np.cumsum(noise((3, 300)), axis=1), np.zeros((3, 300)), noise(300)
    y[0, 180:230], y[1, :260], base[:, 190:195], base[2, 240:] = np.nan, np.nan, np.nan, np.nan
    frame = frame_of(y, base=base, x=x)
    spec = spec_of(frame, [{"kind": kind, "formula": "residual ~ s(x, k=3) + seasonal(residual, 4, 2)"}])
    model = tamcli.update(tamcli.fit(spec, frame, until=START), frame)
    assert all(np.isfinite(values).all() for values in model.shard().states[kind].values())
    rows = rows_of(frame, spec["stack"])
    asleep = pl.col("status") != "ok"
    assert_frame_equal(rows[kind].filter(asleep).drop("model"), rows["base"].filter(asleep).drop("model"))


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"formula": "residual ~ lag(residual, 1)"}, tamcli.LeakageError, r"lag\(residual, 3\) or last\(residual\)"),
        ({"formula": "y ~ residual"}, tamcli.LeakageError, "would leak"),
        ({"formula": "residual ~ effect(base)"}, tamcli.SpecError, "base is not a sum of effects"),
        ({"formula": "log(y) ~ forecast"}, tamcli.SpecError, "Write residual to correct base"),
        ({"formula": "residual ~ 1 | step", "by": "step"}, tamcli.SpecError, "in one place"),
        ({"by": "stpe"}, tamcli.SpecError, "Did you mean 'step'"),
        ({"by": "y"}, tamcli.LeakageError, "would leak"),
    ],
)
def test_wrong_settings_are_refused_with_a_fix(kind, settings, error, message):
    frame = frame_of(noise(50), base=0.0)
    with pytest.raises(error, match=message):
        tamcli.fit(spec_of(frame, [{"kind": kind, **settings}], horizon=3), frame)


def test_working_in_pieces_changes_no_forecast(kind, monkeypatch):
    spec, data, start = all_cases()[f"layer {kind}"], make_data(0), at(200)
    whole = tamcli.backtest(spec, data, start=start).forecasts
    monkeypatch.setattr(pieces, "PIECE_VALUES", 1000)
    assert_frame_equal(tamcli.backtest(spec, data, start=start).forecasts, whole, rel_tol=1e-9)
