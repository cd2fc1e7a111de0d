import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

import marlcurr as mc
from marlcurr.losses import cfcql, scaled_cfcql
from tests import plain

SIZES = st.tuples(st.integers(0, 999), st.integers(1, 4), st.integers(1, 6))


def total(values):
    return values.sum(-1)


def batch(seed, agents, n_actions, leading=(2, 3)):
    torch.manual_seed(seed)
    q = torch.randn(*leading, agents, n_actions, requires_grad=True)
    actions = torch.randint(n_actions, q.shape[:-1])
    return q, actions, (torch.rand(q.shape) < 0.6) | functional.one_hot(actions, n_actions).bool()


def test_by_hand():
    q = torch.tensor([[1.0, 2.0], [0.0, 3.0]])
    # With Q_tot = 2a + b = 5, agent 0's choices give 5 and 7, and agent 1's give 2 and 5.
    expected = (math.log(math.exp(5) + math.exp(7)) + math.log(math.exp(2) + math.exp(5))) / 2 - 5
    assert cfcql(q, torch.tensor([0, 1]), lambda v: 2 * v[..., 0] + v[..., 1]).item() == pytest.approx(expected)


@given(SIZES)
def test_with_a_sum_it_is_cross_entropy(sizes):
    q, actions, legal = batch(*sizes)
    expected = functional.cross_entropy(q.masked_fill(~legal, -math.inf).flatten(0, 2), actions.flatten())
    for mix in (total, mc.VDNMixer()(None)):
        torch.testing.assert_close(cfcql(q, actions, mix, legal=legal), expected)


@given(SIZES, st.integers(1, 40), st.booleans())
def test_closed_form_and_any_mixer_match_the_definition(sizes, width, closed):
    q, actions, legal = batch(*sizes)
    legal[0, 0, 0] = False
    mixer, state, valid = mc.QMixer(sizes[1], 5, width, 7), torch.randn(2, 3, 5), torch.rand(2, 3) < 0.8
    valid[1, 1] = True
    bound = mixer(state)
    fast = cfcql(q, actions, bound if closed else lambda values: bound(values), legal=legal, valid=valid)
    slow = plain.cfcql(q, actions, lambda values: plain.mix(mixer, values, state), legal, valid)
    assert fast >= -1e-6
    plain.assert_same_gradients(fast, slow, [q, *mixer.parameters()])


@given(SIZES, st.sampled_from([5, 32]))
def test_the_scaled_loss_is_the_same_in_closed_form(sizes, width):
    q, actions, legal = batch(*sizes, leading=(9,))
    mixer, state, valid = mc.QMixer(sizes[1], 5, width, 7), torch.randn(9, 5), torch.arange(9) != 4
    fast = scaled_cfcql(q, actions, mixer(state), legal=legal, valid=valid)
    slow = scaled_cfcql(q, actions, lambda values: plain.mix(mixer, values, state), legal=legal, valid=valid)
    plain.assert_same_gradients(fast, slow, [q, *mixer.parameters()])


@pytest.mark.parametrize("action", [-1, 4])
def test_the_closed_form_refuses_an_action_that_does_not_exist(action):
    q, actions, _ = batch(0, 3, 4)
    actions[1, 1, 1] = action
    with pytest.raises(mc.InputError, match="from 0 to 3"):
        cfcql(q, actions, mc.QMixer(3, 5)(torch.randn(2, 3, 5)))


def test_scaled_by_hand():
    q = torch.tensor([[[1.0, 1.02]], [[3.0, 3.0]], [[50.0, 90.0]]], requires_grad=True)
    loss = scaled_cfcql(q, torch.zeros(3, 1, dtype=torch.long), total, valid=torch.tensor([True, True, False]))
    loss.backward()
    # The team's values are 1 and 3, so s = 1 and T = 0.02. Neither passes a gradient.
    assert loss.item() == pytest.approx(2 * 0.02 * (math.log(1 + math.e) + math.log(2)) / 2, rel=1e-4)
    pull = math.e / (1 + math.e)
    assert q.grad.flatten().tolist() == pytest.approx([-pull, pull, -0.5, 0.5, 0, 0], rel=1e-4)


@given(SIZES, st.sampled_from([0.01, 100]))
def test_scaled_follows_the_units_of_reward_as_a_td_loss_does(sizes, unit):
    q, actions, legal = batch(*sizes)
    one, other = (scaled_cfcql(values.double(), actions, total, legal=legal) for values in (q, unit * q + unit))
    assert other.item() == pytest.approx(unit**2 * one.item(), rel=1e-3, abs=1e-9)


@pytest.mark.parametrize("valid", [True, False])
def test_scaled_is_finite_where_all_values_are_equal(valid):
    q = torch.ones(4, 2, 3, requires_grad=True)
    scaled_cfcql(q, torch.zeros(4, 2, dtype=torch.long), total, valid=torch.full((4,), valid)).backward()
    assert q.grad.abs().max() < 1e-5


def test_a_users_mixer_only_sees_the_batchs_shape():
    q, actions, _ = batch(0, 3, 4)
    shapes = set()
    cfcql(q, actions, lambda values: shapes.add(values.shape) or total(values))
    assert shapes == {(2, 3, 3)}


@pytest.mark.parametrize("value", [1e6, -math.inf, math.nan])
def test_illegal_actions_do_not_count(value):
    q, actions, legal = batch(0, 3, 4)
    mix = mc.QMixer(3, 5)(torch.randn(2, 3, 5))
    assert cfcql(q.masked_fill(~legal, value), actions, mix, legal=legal) == cfcql(q, actions, mix, legal=legal)


def test_an_agent_with_one_choice_adds_nothing_however_extreme():
    q = torch.tensor([[-1e12, 0.0, 0.0]])
    assert cfcql(q, torch.tensor([0]), total, legal=torch.tensor([[True, False, False]])) == 0


def test_padding_changes_nothing_and_stays_finite():
    q, actions, legal = batch(0, 2, 4, leading=(5,))
    padded = functional.pad(q, (0, 0, 0, 2, 0, 1)), functional.pad(actions, (0, 2, 0, 1))
    loss = cfcql(*padded, total, legal=functional.pad(legal, (0, 0, 0, 2, 0, 1)), valid=torch.arange(6) < 5)
    plain.assert_same_gradients(loss, cfcql(q, actions, total, legal=legal), [q])
    assert cfcql(q, actions, total, valid=torch.zeros(5)) == 0


def test_tau_weighs_agents_by_their_distance_from_the_behaviour():
    q = torch.tensor([[0.0, 0.0], [math.log(3), 0.0]], requires_grad=True)
    divergence = 0.75 * math.log(1.5) + 0.25 * math.log(0.5)  # agent 0's is zero
    weight = 1 / (1 + math.exp(-2 * divergence))
    loss = cfcql(q, torch.tensor([0, 1]), total, tau=2.0, behaviour=torch.full((2, 2), 0.5))
    assert loss.item() == pytest.approx((1 - weight) * math.log(2) + weight * math.log(4))
    loss.backward()
    assert q.grad[1].tolist() == pytest.approx([0.75 * weight, -0.75 * weight], abs=1e-6)  # none through the weights


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actions": torch.zeros(2, 3, 3, 1)}, "actions must have shape"),
        ({"valid": torch.ones(2, 3, 1)}, "valid must have shape"),
        ({"mix": lambda values: values.sum(-1, keepdim=True)}, "result of mix must have shape"),
        ({"tau": 0.5}, "needs behaviour"),
    ],
)
def test_bad_arguments(change, message):
    q, actions, _ = batch(0, 3, 4)
    with pytest.raises(mc.InputError, match=message):
        cfcql(**{"q": q, "actions": actions, "mix": total} | change)
