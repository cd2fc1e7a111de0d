import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo.test import parallel_api_test, parallel_seed_test, state_test
from pettingzoo.utils import parallel_to_aec

import marlcurr as mc
from marlcurr.envs.battle.env import BattleEnv
from marlcurr.envs.battle.layout import EAST, FIRST_ATTACK, NORTH, SOUTH, STOP, WEST
from marlcurr.envs.battle.maps import build_map, load_map
from marlcurr.envs.battle.records import IDLE
from tests.toys import random_actions

# Agents, observation, state and actions, the episode limit, and the reward's divisor, as in SMAC.
MAPS = {
    "3m": (3, 30, 48, 9, 60, 365),
    "5m_vs_6m": (5, 55, 98, 12, 70, 530),
    "3s_vs_5z": (3, 48, 68, 11, 250, 1000),
    "6h_vs_8z": (6, 78, 140, 14, 150, 1480),
    "MMM2": (10, 176, 322, 18, 180, 1205),
    "corridor": (6, 156, 282, 30, 400, 1280),
}


def duel(allies, enemies, *, passive=True, terrain="open", goal=(16, 16), limit=200):
    """A battle of (unit, x, y) against (unit, x, y), already reset. A passive enemy never acts."""
    sides = [{"groups": [{"unit": unit, "count": 1, "at": at} for unit, *at in side]} for side in (allies, enemies)]
    table = {"terrain": terrain, "episode_limit": limit, "enemy_goal": goal, "allies": sides[0], "enemies": sides[1]}
    env = BattleEnv(build_map("duel", table), 1)
    if passive:
        env.rosters["order"] = IDLE
    env.reset(0)
    return env, env.units[0]


def repeat(env, actions, steps):
    return [env.step([actions]) for _ in range(steps)][-1]


@pytest.mark.parametrize("name", MAPS)
def test_sizes_are_smacs(name):
    step, rules = mc.make_vec_env(f"battle/{name}", 2).reset(0), load_map(name).rules[0]
    sizes = *step.obs.shape[1:], step.state.shape[1], step.legal.shape[2]
    assert (*sizes, rules["episode_limit"], round(20 / rules["reward_scale"])) == MAPS[name]


def test_layout_with_shields_by_hand():
    env, units = duel([("stalker", 10, 16), ("stalker", 10, 20.5)], [("zealot", 14.5, 16), ("zealot", 25, 16)])
    units["hp"][2], units["shields"][2], units["shields"][1] = 50, 10, 40
    units["hurt_at"] = 0
    step = env.step([[STOP, STOP]])
    expected = [1, 1, 1, 1] + [1, 0.5, 0.5, 0, 0.5, 0.2] + [0] * 6 + [1, 0.5, 0, 0.5, 1, 0.5] + [1, 1]
    np.testing.assert_allclose(step.obs[0, 0], expected)
    allies, enemies = [1, 0, -6 / 28, 0, 1, 1, 0, -6 / 28, 4.5 / 28, 0.5], [0.5, -1.5 / 28, 0, 0.2, 1, 9 / 28, 0, 1]
    np.testing.assert_allclose(step.state[0], allies + enemies + 2 * [0, 1, 0, 0, 0, 0, 0, 0], atol=1e-7)
    assert step.legal[0].tolist() == [[0, 1, 1, 1, 1, 1, 1, 0], [0, 1, 1, 1, 1, 1, 0, 0]]


def test_mmm2_orders_agents_by_type_and_shows_the_medivacs_energy_and_heal_mask():
    step = mc.make_vec_env("battle/MMM2", 1).reset(0)
    assert step.obs[0, :, -3:].argmax(-1).tolist() == [0, 0, 1, 1, 1, 1, 1, 1, 1, 2]
    assert step.state[0, 9 * 7 + 1] == pytest.approx(50 / 200, abs=0.002)
    assert step.legal[0, 9, FIRST_ATTACK:].tolist() == [True] * 9 + [False] * 3


@pytest.mark.parametrize(
    ("attacker", "target", "gap", "shields", "lost"),
    [
        ("marine", "marine", 3, 0, (6, 0)),
        ("marine", "marauder", 3, 0, (5, 0)),  # armour
        ("marauder", "marauder", 3, 0, (19, 0)),  # a bonus, and a missile
        ("stalker", "zealot", 3, 50, (0, 13)),  # shields have no armour
        ("stalker", "zealot", 3, 5, (7, 5)),
        ("zealot", "marauder", 1.1, 0, (14, 0)),  # two hits
        ("marauder", "medivac", 3, 0, (0, 0)),  # grenades cannot reach a flyer
    ],
)
def test_damage(attacker, target, gap, shields, lost):
    env, units = duel([(attacker, 10, 16)], [(target, 10 + gap, 16), ("marine", 28, 28)])
    units["shields"][1] = shields
    env.step([[FIRST_ATTACK]])
    env.step([[STOP]])
    assert (units[1]["max_hp"] - units[1]["hp"], shields - units[1]["shields"]) == lost


def test_a_marine_fires_every_14_loops_and_a_win_returns_20():
    env, units = duel([("marine", 10, 16)], [("marine", 15.9, 16)])
    steps = []
    while not (steps and steps[-1].done[0]):
        steps.append(env.step([[FIRST_ATTACK]]))
    assert len(steps) in (13, 14)  # seven waits of 14.3 loops, after a short walk into range
    assert units[0]["x"] == pytest.approx(15.9 - 5.75, abs=0.15)
    assert (steps[-1].won[0], steps[-1].terminated[0]) == (True, True)
    assert sum(step.reward[0] for step in steps) == pytest.approx(20)


def test_shields_regenerate_after_ten_seconds_and_smac_pays_for_it():
    env, units = duel([("marine", 10, 16)], [("zealot", 13, 16)])
    env.step([[FIRST_ATTACK]])
    repeat(env, [STOP], 19)
    assert units[1]["shields"] == 44
    step = repeat(env, [STOP], 2)
    assert units[1]["shields"] == pytest.approx(46, abs=0.2)
    assert step.reward[0] == pytest.approx(1 * 20 / 360)


def test_a_medivac_heals_nine_a_second_for_energy_and_cannot_win_alone():
    env, units = duel([("marine", 10, 16), ("medivac", 12, 16)], [("marine", 28, 28)])
    units["hp"][0], units["energy"][1] = 10, 50
    repeat(env, [STOP, FIRST_ATTACK], 2)
    assert (units[0]["hp"], units[1]["energy"]) == pytest.approx((19, 50 - 9 * 0.33 + 0.5625))
    units["hp"][0] = 0
    step = env.step([[STOP, STOP]])
    assert (step.terminated[0], step.won[0]) == (True, False)


def test_the_enemys_medivac_heals_the_most_hurt():
    enemies = [("marine", 25, 16), ("marine", 25, 18), ("medivac", 25, 17)]
    env, units = duel([("marine", 3, 3)], enemies, passive=False, goal=(25, 17))
    units["hp"][1:3] = 30, 10
    env.step([[STOP]])
    assert units["hp"][1:3].tolist() == [30, 14.5]


def test_an_enemy_turns_on_its_attacker():
    env, units = duel([("marauder", 12, 16), ("marine", 11, 17)], [("marine", 16, 16)], passive=False)
    repeat(env, [STOP, STOP], 2)
    assert units[1]["hp"] == 45
    repeat(env, [STOP, FIRST_ATTACK], 4)
    assert units[1]["hp"] < 45


def test_walking_stops_at_walls_and_the_time_limit_truncates():
    env, units = duel([("marine", 10, 16)], [("marine", 28, 20)], terrain="lane", limit=12)
    env.step([[NORTH]])
    env.step([[WEST]])
    assert (units[0]["x"], units[0]["y"]) == pytest.approx((8.875, 17.125))
    step = repeat(env, [SOUTH], 9)
    assert (units[0]["y"], step.legal[0, 0, SOUTH], step.done[0]) == (7.3125, False, False)
    step = env.step([[STOP]])
    assert (step.truncated[0], step.terminated[0], step.active[0, 0]) == (True, False, True)


def test_friends_that_meet_head_on_pass():
    env, units = duel([("marine", 10, 16), ("marine", 11, 16)], [("marine", 28, 28)])
    repeat(env, [EAST, WEST], 2)
    assert units[0]["x"] > units[1]["x"] + 1


@pytest.mark.parametrize("goal", [(12, 3), (4.47, 4.33), (28, 28), (12, 22), (27.5, 16.5)])
def test_the_enemy_finds_its_way_through_the_corridor_from_every_cell(goal):
    env, _ = duel(
        [("medivac", 5, 5), ("marine", 5, 5)], [("zergling", 20, 20)], passive=False, terrain="corridor", goal=goal
    )
    starts = np.argwhere(env.map.walkable) + 0.4
    env = env.spawn(len(starts))
    env.rosters["x"][:, 2], env.rosters["y"][:, 2] = starts.T
    env.rosters["flying"][:, :2], env.rosters["kind"][:, :2] = True, 0  # nothing for the zergling to attack
    env.reset(0)
    for _ in range(30):
        env.step(np.full((len(starts), 2), STOP))
    assert np.hypot(env.units["x"][:, 2] - goal[0], env.units["y"][:, 2] - goal[1]).max() < 0.05


def test_melee_units_surround_their_target():
    env, units = duel([("zealot", 10, 16)], [("zergling", 14 + k, 16) for k in range(5)], passive=False, goal=(10, 16))
    units["hp"][0] = units["max_hp"][0] = 1000
    repeat(env, [STOP], 12)
    assert (np.hypot(units["x"][1:] - units["x"][0], units["y"][1:] - units["y"][0]) <= 0.975).all()


def test_teams_can_differ_between_copies():
    env = mc.make_vec_env("battle/5m_vs_6m", 2)
    env.rosters["hp"][1, 3:5] = 0
    step = env.reset(0)
    assert step.active.sum(1).tolist() == [5, 3]
    assert not step.obs[1, 3:].any()


@pytest.mark.parametrize("name", MAPS)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**40))
def test_invariants_and_independence_of_the_batch_size(name, seed):
    env, alone, generator = (
        mc.make_vec_env(f"battle/{name}", 5),
        mc.make_vec_env(f"battle/{name}", 1),
        np.random.default_rng(seed),
    )
    step, single = env.reset(seed), alone.reset(seed)
    for _ in range(120):
        actions, ended = random_actions(step, generator), step.done
        step, single, units = env.step(actions), alone.step(actions[:1]), env.units
        np.testing.assert_array_equal(step.obs[:1], single.obs)
        np.testing.assert_array_equal(step.first, ended)
        assert np.abs(step.obs).max() <= 1
        assert np.isfinite(step.state).all()
        assert (step.reward[ended] == 0).all()
        assert (step.legal[..., 0] != step.active).all()
        assert (step.legal[~step.active].sum(-1) == 1).all()
        assert not step.obs[~step.active].any()
        assert (
            (units["hp"] >= 0) & (units["hp"] <= units["max_hp"]) & (units["shields"] <= units["max_shields"])
        ).all()
        assert (env.map.walkable[units["x"].astype(int), units["y"].astype(int)] | (units["flying"] > 0)).all()


@pytest.mark.parametrize("name", MAPS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pettingzoos_checks(name):
    parallel_api_test(mc.make_env(f"battle/{name}"))
    parallel_seed_test(lambda: mc.make_env(f"battle/{name}"))
    state_test(parallel_to_aec(mc.make_env(f"battle/{name}")), mc.make_env(f"battle/{name}"))


def test_pettingzoo_shows_the_same_battle():
    env, team, generator = mc.make_env("battle/MMM2"), mc.make_vec_env("battle/MMM2", 1), np.random.default_rng(0)
    (observations, _), step = env.reset(seed=3), team.reset(3)
    while env.agents:
        np.testing.assert_array_equal([observations[a]["observation"] for a in env.agents], step.obs[step.active])
        actions = random_actions(step, generator)
        step = team.step(actions)
        observations, rewards, _, _, infos = env.step(dict(zip(env.possible_agents, actions[0], strict=True)))
        assert set(rewards.values()) == {step.reward[0]}
    assert step.done[0]
    assert all(info == {"won": False} for info in infos.values())


def test_an_illegal_action_names_the_agent_and_moves_nothing():
    env = mc.make_vec_env("battle/3m", 2)
    env.reset(0)
    before = env.units.copy()
    for action in (7, 0, -1, 99):
        with pytest.raises(
            mc.IllegalActionError, match=rf"caller of step\(\) chose illegal action {action} for agent_2"
        ):
            env.step([[EAST] * 3, [EAST, EAST, action]])
    with pytest.raises(mc.InputError, match=r"integers of shape \(2, 3\)"):
        env.step(np.ones((2, 3)))
    assert (env.units == before).all()


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"agent_0": 1, "agent_1": 1}, "no action for agent_2"),
        ({"agent_0": 1, "agent_1": 1.5, "agent_2": 1}, "illegal action 1.5 for agent_1"),
        ([1, 1, 1], "dictionary"),
    ],
)
def test_bad_pettingzoo_actions(actions, message):
    env = mc.make_env("battle/3m")
    with pytest.raises(mc.InputError, match="reset"):
        env.step(actions)
    env.reset()
    with pytest.raises(mc.InputError, match=message):
        env.step(actions)
