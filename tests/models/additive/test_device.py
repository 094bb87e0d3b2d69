"""`cpu:0` is torch's CPU, so it takes the path that an accelerator does."""

import numpy as np
import pytest

import tamcli
from tests.models.additive import reference as ref
from tests.models.additive.test_pooling import INPUTS, shops

FORMULA = "y ~ s(x) + te(s(x, k=3), l(price)) + t(x, n_trees=2, max_depth=2) + offset(last(y)) + phys(x, k=5)"


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"pool": "partial", "loss": "huber"},
        {"pool": "full", "loss": "pinball", "halflife": 30},
        {"family": "gamma"},
    ],
    ids=str,
)
def test_tensors_give_numpys_forecasts(settings, monkeypatch):
    torch = pytest.importorskip("torch")
    frame, calls, solve = (
        shops(5, 200).filter(~((np.arange(1000) % 200 < 31) & (np.arange(1000) < 300))),
        [],
        torch.linalg.solve,
    )
    formula = FORMULA.replace("last(y)", "log(last(y))") if "family" in settings else FORMULA
    spec = ref.make_spec(formula + " | step", INPUTS, ["id"], 2, **settings)
    expected = ref.forecast(spec, frame)
    monkeypatch.setattr(torch.linalg, "solve", lambda *args, **more: calls.append(1) or solve(*args, **more))
    np.testing.assert_allclose(ref.forecast(spec, frame, device="cpu:0")["forecast"], expected["forecast"], rtol=1e-5)
    assert calls


@pytest.mark.parametrize(
    ("device", "message"), [("gpu", "Did you mean 'cuda'"), ("cuda:99", "finds no device|needs PyTorch")]
)
def test_every_verb_refuses_a_device_that_is_not_there(device, message):
    frame, spec = ref.curve_frame(), ref.make_spec("y ~ 1") | {"models": {"m": {"kind": "naive"}}}
    model = tamcli.fit(spec, frame)
    verbs = {
        tamcli.fit: spec,
        tamcli.backtest: spec,
        tamcli.predict: model,
        tamcli.update: model,
        tamcli.explain: model,
    }
    for verb, subject in verbs.items():
        with pytest.raises(tamcli.UsageError, match=message):
            verb(subject, frame, device=device)
