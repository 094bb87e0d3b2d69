import itertools
import math
from contextlib import contextmanager

import numpy as np
import pytest
import torch

from tamcli import SpecError
from tamcli.models.networks import ensemble, training
from tamcli.models.networks.layers.dense import Dense
from tamcli.models.networks.layers.weights import initialise
from tamcli.models.networks.optimiser import AdamW
from tamcli.models.networks.settings import Training
from tamcli.models.networks.training import Examples, Trainer
from tamcli.runtime import progress

X = torch.linspace(-1, 1, 200)[:, None].roll(70, 0).flip(0)
AGE = np.arange(200)


def line(seed=0):
    layer = Dense(1, 1)
    initialise(layer, seed)
    return layer


def examples(y):
    return Examples(lambda network, chosen: ((network(X[chosen]) - y[chosen]) ** 2).mean(), AGE)


def settings(**changes):
    return Training(**{"batches": 240, "epochs": 1000, "batch_size": 32, "lr": 0.1, "weight_decay": 0.0} | changes)


def trained(y, seconds=math.inf, earlier=None, **changes):
    network = line()
    return network, Trainer(network, examples(y), settings(**changes), 0, lambda _: None, seconds).train(earlier)


def test_the_optimiser_equals_torchs_with_clipping_and_no_decay_on_biases():
    ours, theirs = line(), line()
    optimiser = AdamW(ours, weight_decay=0.3, clip=0.5)
    groups = [{"params": [theirs.weight], "weight_decay": 0.3}, {"params": [theirs.bias], "weight_decay": 0}]
    reference = torch.optim.AdamW(groups, lr=0.05, betas=(0.9, 0.99))
    for size in (5, 0.01, 3, -2, 0.1, 8):
        optimiser.update(examples(size * (X + 1)).loss(ours, AGE), 0.05)
        reference.zero_grad()
        examples(size * (X + 1)).loss(theirs, AGE).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_held_out_examples_are_the_latest_and_share_no_target_with_the_rest():
    older, latest = Examples(None, AGE, span=5).split(0.1)
    assert (latest.tolist(), older.tolist()) == (list(range(20)), list(range(24, 200)))
    older, latest = Examples(None, AGE[:6], span=5).split(0.1)
    assert (len(older), len(latest)) == (6, 0)


def test_training_finds_a_line_in_the_planned_number_of_batches():
    network, curve = trained(3 * X - 1, validation=0.0)
    assert (network.weight.item(), network.bias.item()) == pytest.approx((3, -1), abs=0.01)
    assert curve[-1, 0] == 240
    assert trained(3 * X, validation=0.0, epochs=8)[1][-1, 0] == 8 * 200 / 32


def test_training_stops_early_when_the_latest_examples_get_worse():
    _, curve = trained(torch.where(torch.tensor(AGE < 20)[:, None], -5 * X, 5 * X), lr=0.02, patience=2)
    checked = curve[~np.isnan(curve[:, 2])]
    assert checked[:, 2].argmin() == 0
    assert len(checked) == 3
    assert curve[-1, 0] == 40


def test_a_network_that_continues_only_settles():
    _, first = trained(3 * X, validation=0.0)
    _, second = trained(3 * X, validation=0.0, earlier=first)
    np.testing.assert_equal(second[: len(first)], first)
    assert second[-1, 0] == 360


def test_a_time_budget_ends_training(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(training, "monotonic", lambda: next(ticks))
    network, curve = trained(3 * X, seconds=300, batches=1_000_000, epochs=1_000_000)
    assert 100 < curve[-1, 0] < 300
    assert network.weight.item() == pytest.approx(3, abs=0.05)


def test_divergence_is_named():
    with pytest.raises(SpecError, match="Lower lr"):
        trained(X * math.inf)


def test_an_interruption_stops_every_member_and_leaves_torchs_threads():
    @contextmanager
    def listener(label, total):
        def advance(share):
            if next(batches) == 5:
                raise KeyboardInterrupt

        yield advance

    batches, threads, token = itertools.count(), torch.get_num_threads(), progress.listener.set(listener)
    try:
        with pytest.raises(KeyboardInterrupt):
            ensemble.train_members(line, examples(X), [settings(batches=10**7, epochs=10**7)] * 2, None)
    finally:
        progress.listener.reset(token)
    assert torch.get_num_threads() == threads
