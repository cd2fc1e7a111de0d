"""The simulator against 1,000 episodes of 3m from the real game (LAMDA-RL/ODIS, Apache-2.0)."""

from pathlib import Path

import h5py
import numpy as np
import pytest

import marlcurr as mc
from marlcurr.envs.battle.observe import observe

FILE = Path(__file__).parents[3] / "shared" / "smac" / "real-3m-medium.h5"
pytestmark = pytest.mark.skipif(not FILE.exists(), reason="the real-game episodes are not in ../shared")


@pytest.fixture(scope="module")
def real():
    with h5py.File(FILE) as file:
        return {name: file[name][:] for name in file}


def set_units(units, state):
    allies, enemies = state[:, :12].reshape(-1, 3, 4).astype(float), state[:, 12:21].reshape(-1, 3, 3).astype(float)
    units["hp"] = np.round(45 * np.c_[allies[..., 0], enemies[..., 0]])
    units["x"], units["y"] = (16 + 28 * np.c_[allies[..., axis], enemies[..., axis]] for axis in (-2, -1))
    units["cooldown"][:, :3] = 15 * allies[..., 1]


def test_observations_masks_and_states_rebuild_exactly(real):
    filled = real["filled"][..., 0] > 0
    env = mc.make_vec_env("battle/3m", int(filled.sum()))
    set_units(env.units, real["state"][filled])
    step, last_actions = mc.Step.zeros(env.spec, env.num_envs), np.roll(real["actions"][..., 0], 1, axis=1)
    seen = np.nonzero(filled)[1] == 0, last_actions[filled].astype(np.int64)
    observe(env.map.rules, env.map.walkable, env.units, *seen, step.obs, step.state, step.legal, step.active)
    np.testing.assert_array_equal(step.legal, real["avail_actions"][filled])
    np.testing.assert_allclose(step.obs, real["obs"][filled], atol=1e-5)
    np.testing.assert_allclose(step.state, real["state"][filled], atol=1e-5)


def test_episodes_start_as_the_real_ones_do(real):
    def starts(state):
        return np.unique(np.round(28 * state[:, 12:21].astype(float), 1), axis=0, return_counts=True)

    state = mc.make_vec_env("battle/3m", 1000).reset(0).state
    np.testing.assert_allclose(state[0, :12], np.median(real["state"][:, 0, :12], 0), atol=1e-4)
    (orders, counts), (real_orders, _) = starts(state), starts(real["state"][:, 0])
    np.testing.assert_array_equal(orders, real_orders)
    assert counts.min() > 200


def test_recorded_actions_cost_both_sides_as_much_as_in_the_game(real):
    env = mc.make_vec_env("battle/3m", 1000)
    env.reset(0)
    set_units(env.units, real["state"][:, 3])
    step = env.step(real["actions"][:, 3, :, 0].astype(int))
    for t in range(4, 12):
        actions = real["actions"][:, t, :, 0].astype(int)
        allowed = np.take_along_axis(step.legal, actions[..., None], -1)[..., 0]
        step = env.step(np.where(allowed, actions, 1))
    for health in (slice(0, 12, 4), slice(12, 21, 3)):
        lost = (1 - step.state[:, health]).mean()
        assert lost == pytest.approx((1 - real["state"][:, 12, health]).mean(), rel=0.1)
