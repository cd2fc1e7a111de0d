"""The wrapper and the adapter on PettingZoo's and MPE's own environments."""

import importlib

import numpy as np
import pytest

import marlcurr as mc

PARALLEL = [
    "mpe2.simple_spread_v4",
    "mpe2.simple_speaker_listener_v4",
    "mpe2.simple_reference_v3",
    "pettingzoo.sisl.pursuit_v6",
    "pettingzoo.sisl.multiwalker_v10",
    "pettingzoo.butterfly.knights_archers_zombies_v11",
    "pettingzoo.butterfly.pistonball_v6",
    "pettingzoo.butterfly.cooperative_pong_v6",
]
TURN_TAKING = ["pettingzoo.classic.connect_four_v3", "pettingzoo.classic.tictactoe_v3", "pettingzoo.classic.hanabi_v5"]


def random_prior(env):
    def choose(agent, seen):
        space = env.action_space(agent)
        return space.sample(seen["action_mask"]) if isinstance(seen, dict) else space.sample()

    return lambda observations, infos: {agent: choose(agent, seen) for agent, seen in observations.items()}


@pytest.mark.parametrize("name", PARALLEL)
def test_parallel(name):
    inner = importlib.import_module(name).parallel_env(max_cycles=6)
    env, prior = mc.JumpStartWrapper(inner, random_prior(inner), p_guide=1, horizon=50), random_prior(inner)
    observations, infos = env.reset(seed=0)
    assert {info["guided_steps"] for info in infos.values()} == {5}
    env.step(prior(observations, infos))
    assert not env.agents
    assert mc.evaluate(prior, env, episodes=1).lengths.tolist() == [6]
    if "walker" not in name and "piston" not in name:
        assert mc.QMIX(env, batch_size=2, round_episodes=1).learn(18).updates == 2


@pytest.mark.parametrize("name", PARALLEL + TURN_TAKING)
def test_aec(name):
    inner = importlib.import_module(name).env(**{"max_cycles": 4} if name in PARALLEL else {})
    env, prior = mc.JumpStartWrapper(inner, random_prior(inner), p_guide=1, seed=0), random_prior(inner)
    env.reset(seed=0)
    assert 0 < env.last()[4]["guided_steps"] <= env.horizon
    assert not any(env.last()[2:4])
    for agent in env.agent_iter():
        seen, _, terminated, truncated, info = env.last()
        env.step(None if terminated or truncated else prior({agent: seen}, {agent: info})[agent])
    assert np.isfinite(mc.evaluate(prior, env, episodes=1).mean_return)
    if name in TURN_TAKING:
        with pytest.raises(mc.InputError, match="strictly turn-taking"):
            mc.QMIX(env)
