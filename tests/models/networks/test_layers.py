import math

import numpy as np
import pytest
import torch

from tamcli import DataError, ModelFileError, UsageError
from tamcli.models.networks.layers.dense import Dense, ShapeError
from tamcli.models.networks.layers.gating import GRN, Dropout, elu
from tamcli.models.networks.layers.pinball import pinball_loss
from tamcli.models.networks.layers.selection import VariableSelection
from tamcli.models.networks.layers.stack import DenseStack
from tamcli.models.networks.layers.transformer import Stretches, TemporalFusionTransformer
from tamcli.models.networks.layers.weights import checkpoint, initialise, restore
from tests.models.networks import references
from tests.models.networks.references import randomised

ACTIVATIONS = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "silu": lambda x: x * references.sigmoid(x),
    "mish": lambda x: x * np.tanh(np.log1p(np.exp(x))),
    "tanh": np.tanh,
    "sigmoid": references.sigmoid,
    "softmax": references.softmax,
}


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape)


def variables(levels, *shape):
    """Numbers with repeats, level codes, and some of each missing."""
    random = np.random.default_rng(sum(shape))
    columns = [random.integers(size, size=shape) if size else random.normal(size=shape).round(2) for size in levels]
    return np.where(random.random((*shape, len(levels))) < 0.1, np.nan, np.stack(columns, -1)).astype(np.float32)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("shape", [(5, 3), (2, 4, 3), (2, 1, 4, 3)])
def test_dense_equals_its_equation_at_any_rank(activation, shape):
    layer, weights = randomised(Dense(3, 6, activation))
    x = normal(*shape)
    expected = np.apply_along_axis(lambda row: ACTIVATIONS[activation](references.dense(weights, row)), -1, x)
    np.testing.assert_allclose(layer(torch.tensor(x)).detach(), expected, atol=1e-12)


@pytest.mark.parametrize("bias", [True, False])
def test_inference_on_many_rows_equals_the_equation_and_keeps_no_graph(bias):
    layer, weights = randomised(Dense(32, 48, bias=bias))
    x = normal(2000, 32)
    with torch.inference_mode():
        output = layer.float()(torch.tensor(x).float())
    assert ("bias" in weights) == bias
    assert output.grad_fn is None
    np.testing.assert_allclose(output, references.dense(weights, x), atol=1e-4)


@pytest.mark.parametrize(
    ("copies", "shape"), [(None, (3,)), (None, (5, 1)), (None, (3, 5)), (2, (1, 5, 3)), (2, (2, 3))]
)
def test_a_wrong_shape_is_an_error_and_never_broadcast(copies, shape):
    with pytest.raises(ShapeError, match=r"takes the shape .*3\), but was given"):
        Dense(3, 2, copies=copies)(torch.zeros(shape))


def test_an_unknown_activation_suggests_the_nearest():
    with pytest.raises(UsageError, match="Did you mean 'relu'"):
        Dense(3, 2, "rellu")


def test_first_weights_are_glorot_uniform_from_the_seed_alone():
    before = torch.get_rng_state()
    one, same, other = (Dense(200, 100) for _ in range(3))
    for layer, seed in ((one, 1), (same, 1), (other, 2)):
        initialise(layer, seed)
    initialise(TemporalFusionTransformer([2], [0], [0], 3, 8, 2, 0.1), 0)
    weights, limit = checkpoint(one), math.sqrt(6 / 300)
    assert np.abs(weights["weight"]).max() == pytest.approx(limit, rel=1e-3)
    assert weights["weight"].std() == pytest.approx(limit / math.sqrt(3), rel=0.02)
    assert not weights["bias"].any()
    assert torch.equal(one.weight, same.weight)
    assert not torch.equal(one.weight, other.weight)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden.1.weight": np.zeros((4, 9))}, r"hidden.1.weight has the shape \(4, 9\), not \(4, 5\)"),
        ({"head.bias": None}, "head.bias is missing"),
        ({"tail.weight": np.zeros(1)}, "tail.weight has no place"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused_whole_with_the_path(change, message):
    _, stored = randomised(DenseStack(3, [4, 5], 2, "relu"), seed=1)
    network, before = randomised(DenseStack(3, [4, 5], 2, "relu"))
    with pytest.raises(ModelFileError, match=message):
        restore(network, {name: weight for name, weight in (stored | change).items() if weight is not None})
    np.testing.assert_equal(checkpoint(network), before)
    restore(network, stored)
    np.testing.assert_equal(checkpoint(network), stored)


def test_elu_and_its_slope_equal_torchs():
    x = torch.linspace(-40, 40, 201, dtype=torch.float64, requires_grad=True)
    ours, theirs = elu(x), torch.nn.functional.elu(x)
    torch.testing.assert_close(ours, theirs, atol=1e-12, rtol=0)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (ours, theirs)), atol=1e-12, rtol=0)


def test_dropout_keeps_the_mean_and_is_off_in_inference():
    dropout, x = Dropout(0.25), torch.ones(500, 3, 40)
    assert float((dropout(x) == 0).float().mean()) == pytest.approx(0.25, abs=0.02)
    assert float(dropout(x).mean()) == pytest.approx(1, abs=0.02)
    assert torch.equal(dropout.eval()(x), x)


def test_grn_equals_the_plain_loop():
    network, weights = randomised(GRN(6, context=True))
    a, c = normal(2, 5, 6), normal(2, 1, 6)
    expected = [[references.grn(weights, a[i, t], c[i, 0]) for t in range(5)] for i in range(2)]
    np.testing.assert_allclose(network(torch.tensor(a), torch.tensor(c)).detach(), expected, atol=1e-10)


def test_a_shut_gate_leaves_the_layer_norm_of_the_input():
    network, a = GRN(6).double(), normal(2, 5, 6)
    initialise(network, 0)
    network.gate.glu.bias.detach()[6:] = -1e3
    expected = np.apply_along_axis(references.layer_norm, -1, a)
    np.testing.assert_allclose(network(torch.tensor(a)).detach(), expected, atol=1e-12)


@pytest.mark.parametrize("levels", [[0, 4, 0, 1], [0], [1]])
def test_variable_selection_equals_the_plain_loop(levels):
    network, weights = randomised(VariableSelection(levels, 6, context=True))
    values, c = variables(levels, 3, 40), normal(3, 1, 6)
    mixed, shares = (tensor.detach() for tensor in network(values, torch.tensor(c)))
    for i, t in np.ndindex(3, 40):
        expected = references.selection(weights, levels, values[i, t], c[i, 0])
        np.testing.assert_allclose(np.r_[mixed[i, t], shares[i, t]], np.concatenate(expected), atol=1e-9)


@pytest.mark.parametrize("windows", [1, 3])
def test_the_whole_transformer_equals_the_plain_loop(windows):
    levels, lookback, spacing = ([3, 0], [0, 0, 4], [0, 4]), 7, 2
    network, weights = randomised(TemporalFusionTransformer(*levels, outputs=3, width=8, heads=2, dropout=0.3))
    static, future = variables(levels[0], 2, 1), variables(levels[2], 2, windows, 4)
    past = variables(levels[1], 2, lookback + (windows - 1) * spacing)
    reading = network(Stretches(static, past, future, spacing))
    expected = [
        references.transformer(
            weights, levels, 2, static[i, 0], past[i, : lookback + w * spacing], future[i, w], lookback
        )
        for i, w in np.ndindex(2, windows)
    ]
    np.testing.assert_allclose(reading.quantiles.detach(), expected, atol=1e-8)
    np.testing.assert_allclose(reading.attention.detach().sum(-1), 1)


def test_pinball_loss_and_its_gradient_equal_the_plain_loop_over_observed_targets():
    levels, target, weight = [0.1, 0.5, 0.8], normal(4, 5), np.abs(normal(5, 4)).T
    target[0], target[2, 3] = np.nan, np.nan
    forecast = torch.tensor(normal(4, 5, 3), requires_grad=True)
    total, observed = 0, np.argwhere(~np.isnan(target))
    for i, t in observed:
        for k, level in enumerate(levels):
            error = target[i, t] - forecast[i, t, k]
            total = total + weight[i, t] * max(level * error, (level - 1) * error)
    expected = total / weight[~np.isnan(target)].sum()
    loss = pinball_loss(forecast, torch.tensor(target), torch.tensor(levels, dtype=torch.float64), torch.tensor(weight))
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(value, forecast) for value in (loss, expected)))


def test_pinball_loss_refuses_all_masked_targets_and_wrong_shapes():
    levels = torch.tensor([0.1, 0.9])
    with pytest.raises(DataError, match="Every target is missing"):
        pinball_loss(torch.zeros(3, 2), torch.full((3,), torch.nan), levels)
    with pytest.raises(ShapeError, match=r"shape \(3, 2\), but they are \(3, 1\)"):
        pinball_loss(torch.zeros(3, 1), torch.zeros(3), levels)
