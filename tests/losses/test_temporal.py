import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from marlcurr import InputError
from marlcurr.losses import td_lambda_targets, td_loss
from tests import plain


def targets(rewards, values, terminated, truncated, gamma, td_lambda):
    arrays = map(torch.tensor, (rewards, values, terminated, truncated))
    return td_lambda_targets(*arrays, gamma=gamma, td_lambda=td_lambda).tolist()


@pytest.mark.parametrize(("terminated", "truncated", "expected"), [(0, 1, 10), (1, 0, 1), (1, 1, 1)])
def test_only_a_time_limit_bootstraps_and_no_return_reaches_the_next_episode(terminated, truncated, expected):
    found = targets([1.0, 500.0], [10.0, 500.0], [terminated, 0], [truncated, 0], 0.9, 0.6)
    assert found[0] == pytest.approx(expected)


def test_by_hand():
    # G2 = 3;  G1 = 2 + 0.5(0.5·20 + 0.5·3) = 7.75;  G0 = 1 + 0.5(0.5·10 + 0.5·7.75) = 5.4375
    assert targets([1.0, 2.0, 3.0], [10.0, 20.0, 30.0], [0, 0, 1], [0, 0, 0], 0.5, 0.5) == [5.4375, 7.75, 3]


@given(st.integers(0, 999), st.integers(1, 70), st.floats(0, 1), st.floats(0, 1))
def test_matches_the_recursion(seed, length, gamma, td_lambda):
    torch.manual_seed(seed)
    arrays = *torch.randn(2, 3, length), *(torch.rand(2, 3, length) < 0.1)
    fast = td_lambda_targets(*arrays, gamma=gamma, td_lambda=td_lambda)
    torch.testing.assert_close(fast, plain.td_lambda(*arrays, gamma, td_lambda), atol=1e-4, rtol=1e-4)


def test_the_loss_is_half_the_squared_error_of_valid_steps():
    values = torch.tensor([1.0, 5.0, 0.0], requires_grad=True)
    loss = td_loss(values, torch.tensor([3.0, 1.0, torch.nan]), valid=torch.tensor([True, True, False]))
    loss.backward()
    assert (loss.item(), values.grad.tolist()) == (5, [-1, 2, 0])


def test_shapes_do_not_broadcast():
    with pytest.raises(InputError, match=r"targets must have shape \(3,\), got \(3, 1\)"):
        td_loss(torch.zeros(3), torch.zeros(3, 1))
