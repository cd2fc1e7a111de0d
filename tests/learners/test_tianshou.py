import numpy as np
import pytest
import torch
from pettingzoo.classic import tictactoe_v3
from tianshou.algorithm.modelfree.dqn import DQN, DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, PrioritizedReplayBuffer, ReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net, Recurrent
from tianshou.utils.torch_utils import policy_within_training_step

import marlcurr as mc
from marlcurr.learners.tianshou import TeamDQN, TeamQPolicy
from marlcurr.priors.tianshou import tianshou_prior
from tests.toys import Clock, Masked, TwoStepGame, Walk, last_legal


def fit(algorithm, env, updates, buffer=None):
    np.random.seed(0)  # noqa: NPY002
    collector = Collector(algorithm, DummyVectorEnv([lambda: env]), buffer or ReplayBuffer(600), exploration_noise=True)
    collector.reset(gym_reset_kwargs={"seed": 0})
    with policy_within_training_step(algorithm.policy):
        collector.collect(n_step=600)
        losses = [algorithm.update(collector.buffer, 64).loss for _ in range(updates)]
    return collector.buffer, losses


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_tianshous_own_dqn_finds_the_optimum_on_joint_actions():
    env = mc.TeamAsOne(TwoStepGame(), joint=True)
    model = Net(state_shape=(2, 3), action_shape=4, hidden_sizes=[32])
    policy = DiscreteQLearningPolicy(model=model, action_space=env.action_space, eps_training=1)
    fit(DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-2), target_update_freq=20), env, 300)
    assert mc.evaluate(tianshou_prior(policy, env), TwoStepGame(), episodes=1).mean_return == 8


@pytest.mark.parametrize(("terminate", "value"), [(True, 1), (False, 2)])
def test_team_values_converge_and_bootstrap_only_at_a_time_limit(terminate, value):
    inner = Clock(2, 1, terminate=terminate)
    inner.observe = lambda agent: np.ones(3)
    env = mc.TeamAsOne(inner)
    policy = TeamQPolicy(env, eps_training=1)
    algorithm = TeamDQN(policy=policy, optim=AdamOptimizerFactory(lr=3e-3), gamma=0.5, target_update_freq=15)
    fit(algorithm, env, 200, PrioritizedReplayBuffer(600, alpha=0.5, beta=0.5))
    q = policy(Batch([{"obs": env.reset()[0], "info": {}}])).logits
    assert q.amax(-1).sum().item() == pytest.approx(value, abs=0.05)


def test_through_the_wrapper_tianshou_stores_only_what_it_executed():
    inner = Masked(leaves={"a0": 4})
    env = mc.TeamAsOne(mc.JumpStartWrapper(inner, last_legal, p_guide=1, horizon=3, stages=1, threshold=1))
    algorithm = TeamDQN(policy=TeamQPolicy(env, eps_training=1), optim=AdamOptimizerFactory())
    buffer, _ = fit(algorithm, env, 1)
    assert buffer.obs.obs[:4, 1, 0].tolist() == [3, 4, 3, 4]
    assert buffer.obs_next.obs[:4, 1, 0].tolist() == [4, 5, 4, 5]
    executed = [step["a1"] for episode in inner.log if len(episode) == 5 for step in episode[3:]]
    assert buffer.act[:4, 1].tolist() == executed[:4]


@pytest.mark.parametrize(("step", "weight"), [(0, 2), (50, 1), (100, 0)])
def test_the_regulariser_adds_its_weighted_term(step, weight):
    inner = Clock(2, 1, terminate=True)
    policy = TeamQPolicy(env := mc.TeamAsOne(inner), eps_training=1)
    for parameter in policy.parameters():
        parameter.data.zero_()
    fading = mc.DecayingRegularizer(mc.losses.cfcql, alpha=2, steps=100)
    algorithm = TeamDQN(policy=policy, optim=AdamOptimizerFactory(), regularizer=fading, steps=lambda: step)
    assert fit(algorithm, env, 1)[1] == pytest.approx([0.5 + weight * np.log(3)])
    with pytest.raises(mc.InputError, match="pass steps="):
        TeamDQN(policy=policy, optim=AdamOptimizerFactory(), regularizer=fading)


def test_a_policy_for_a_turn_taking_game_is_a_prior():
    theirs = PettingZooEnv(tictactoe_v3.env())
    policy = DiscreteQLearningPolicy(model=Net(state_shape=18, action_shape=9), action_space=theirs.action_space)
    env = mc.JumpStartWrapper(tictactoe_v3.env(), tianshou_prior(policy, theirs.env), p_guide=1, horizon=2)
    env.reset(seed=0)
    seen = theirs.reset()[0]
    for _ in range(4):
        seen = theirs.step(policy(Batch([{"obs": seen, "info": {}}])).act[0])[0]
    np.testing.assert_array_equal(env.last()[0]["observation"], seen["obs"])


def test_a_recurrent_policy_keeps_its_state_within_an_episode_only():
    states, model = [], Recurrent(layer_num=1, state_shape=1, action_shape=3)
    model.register_forward_pre_hook(lambda _, args, kwargs: states.append(kwargs["state"] is None), with_kwargs=True)
    policy = DiscreteQLearningPolicy(model=model, action_space=Walk().action_space)
    env = mc.JumpStartWrapper(Walk(), tianshou_prior(policy, Walk()), p_guide=1, horizon=3)
    env.reset()
    env.reset()
    assert states == [True, False, False] * 2
