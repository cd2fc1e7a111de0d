import numpy as np
import pytest

import marlcurr as mc
from tests.toys import random_actions

SIGNED = {"reward_only_positive": False, "reward_negative_scale": 0}


@pytest.mark.parametrize("name", ["6h_vs_8z", "MMM2", "protoss_5_vs_5", "corridor"])
@pytest.mark.parametrize("options", [{}, {"reward_scale": False, "reward_death_value": 3}])
def test_it_pays_what_the_battles_own_signed_reward_does(name, options):
    plain, wrapped, signed = (mc.make_vec_env(f"battle/{name}", 8, **options | own) for own in ({}, {}, SIGNED))
    envs, generator, differences = (plain, mc.NetDamageWrapper(wrapped), signed), np.random.default_rng(0), 0
    steps = [env.reset(seed=0) for env in envs]
    for _ in range(300):
        actions = random_actions(steps[0], generator)
        steps = [env.step(actions) for env in envs]
        np.testing.assert_allclose(steps[1].reward, steps[2].reward, atol=1e-4)
        np.testing.assert_allclose(steps[1].rewards, steps[2].rewards, atol=1e-4)
        differences += np.count_nonzero(steps[0].reward != steps[1].reward)
    assert differences


@pytest.mark.parametrize("options", [{"reward_sparse": True}, {"reward_only_positive": False}])
def test_other_rewards_stay_as_they_are(options):
    plain, wrapped = (mc.make_vec_env("battle/MMM2", 4, **options) for _ in range(2))
    envs, generator = (plain, mc.NetDamageWrapper(wrapped)), np.random.default_rng(0)
    steps = [env.reset(seed=0) for env in envs]
    for _ in range(100):
        actions = random_actions(steps[0], generator)
        steps = [env.step(actions) for env in envs]
        np.testing.assert_array_equal(steps[0].reward, steps[1].reward)


def test_evaluations_see_the_plain_battle():
    plain = mc.make_vec_env("battle/3s_vs_5z", 4)
    kite = mc.load_prior("kite", plain)
    expected, seen = (mc.evaluate(kite, env, episodes=8, seed=0) for env in (plain, mc.NetDamageWrapper(plain)))
    assert seen.mean_return == expected.mean_return > 20


def test_any_other_task_is_refused():
    with pytest.raises(mc.InputError, match="simulated battle"):
        mc.NetDamageWrapper(mc.make_vec_env("spread"))
