import copy

import numpy as np
import pytest
import torch
from torch import nn

import marlcurr as mc
from marlcurr.learners import soap
from marlcurr.learners.optimizer import Optimizer
from marlcurr.networks.dense import Dense
from tests.devices import assert_alike, device_for, on_each
from tests.toys import SMALL, Recall, weights


def joined(layer):
    return torch.cat([layer.weight, layer.bias]).detach().double().numpy()


def fit(kind, layer, x, y, steps, lr):
    optimizer = kind(layer, lr, np.inf)
    for count in range(1, steps + 1):
        optimizer.step(loss := (layer(x) - y).square().mean(), count)
        optimizer.review(count)
    return loss.item()


def plain_soap(weight, x, y, steps, lr, reviews):
    x = np.c_[x, np.ones(len(x))]
    basis, spread, mean, square = np.eye(len(weight)), 0, 0, 0
    for count in range(1, steps + 1):
        gradient = 2 * x.T @ (x @ weight - y) / y.size
        spread = 0.99 * spread + gradient @ gradient.T
        mean = 0.9 * mean + 0.1 * basis.T @ gradient
        square = 0.99 * square + 0.01 * (basis.T @ gradient) ** 2
        weight = weight - lr * basis @ (mean / (1 - 0.9**count) / (np.sqrt(square / (1 - 0.99**count)) + 1e-8))
        if count in reviews:
            new = np.linalg.eigh(spread)[1]
            basis, mean, square = new, new.T @ basis @ mean, (new.T @ basis) ** 2 @ square
    return weight


def test_it_takes_the_steps_of_a_plain_implementation():
    torch.manual_seed(0)
    layer, x, y = Dense(3, 6), torch.randn(20, 3), torch.randn(20, 6)
    expected = plain_soap(joined(layer), x.numpy(), y.numpy(), 110, 0.002, (1, 2, 4, 8, 16, 32, 50, 100))
    fit(soap.Soap, layer, x, y, 110, 0.002)
    np.testing.assert_allclose(joined(layer), expected, atol=1e-4)


@pytest.mark.parametrize("inputs", [8, soap.BLOCK + 8])
def test_it_finds_what_lies_in_the_small_directions_of_correlated_inputs(inputs):
    torch.manual_seed(0)
    small = torch.randn(400, 8)
    x = nn.functional.pad(torch.randn(400, 1) + 0.05 * small, (0, inputs - 8))
    layer, y = Dense(inputs, 4), 0.1 * (small[:, :4] - small[:, 4:])
    adam, own = (fit(kind, copy.deepcopy(layer), x, y, 700, 0.01) for kind in (Optimizer, soap.Soap))
    assert own < adam / 20


def test_other_kinds_of_layer_get_adam():
    torch.manual_seed(0)
    network, x, y = nn.Sequential(nn.Linear(3, 3), Dense(3, 2)), torch.randn(20, 3), torch.randn(20, 2)
    networks = copy.deepcopy(network), copy.deepcopy(network)
    for kind, each in zip((Optimizer, soap.Soap), networks, strict=True):
        fit(kind, each, x, y, 1, 0.1)
    assert not torch.allclose(networks[1][0].weight, network[0].weight)
    torch.testing.assert_close(networks[1][0].weight, networks[0][0].weight)


def test_an_averaged_policy_is_the_target_network_and_is_never_copied_to():
    learner = mc.QMIX(mc.make_vec_env("battle/3m", 2), seed=0, averaging=0.25, **SMALL | {"target_episodes": 1})
    learner.learn(400)
    assert learner.policy.network is learner.target.agent
    before = learner.target.agent.head.weight.clone()
    assert not torch.equal(before, learner.online.agent.head.weight)
    learner.update()
    torch.testing.assert_close(
        learner.target.agent.head.weight, 0.75 * before + 0.25 * learner.online.agent.head.weight
    )


def test_both_learn_a_task_that_needs_memory_and_resume_exactly(tmp_path):
    settings = SMALL | {"optimizer": "soap", "averaging": 0.1, "epsilon_steps": 1000, "lr": 0.005}
    whole = mc.QMIX(Recall(), seed=0, **settings).learn(700)
    whole.save(tmp_path / "run.zip")
    resumed = mc.QMIX.load(tmp_path / "run.zip", Recall())
    assert (weights(whole.learn(2300)) == weights(resumed.learn(2300))).all()
    assert mc.evaluate(resumed.policy, Recall(), episodes=30, seed=0).mean_return == 1


@on_each
def test_on_a_device_it_learns_as_on_the_cpu_and_survives_a_loss_that_is_not_finite(where):
    def run(device):
        torch.manual_seed(0)
        layer, x, y = Dense(3, 6).to(device), torch.randn(20, 3).to(device), torch.randn(20, 6).to(device)
        fit(soap.Soap, layer, x, y, 60, 0.002)
        return layer, x

    expected, _ = run("cpu")
    with device_for(where) as device:
        layer, x = run(device)
        optimizer = soap.Soap(layer, 0.1, 10)
        optimizer.step(layer(x).sum() * np.nan, 1)
        optimizer.review(1)
        with pytest.raises(mc.DivergedError):
            optimizer.check(1)
    assert_alike(layer, expected)
    assert all(each.isfinite().all() for tensors in optimizer.state_dict().values() for each in tensors)
