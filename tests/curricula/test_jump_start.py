import copy
import inspect

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from mpe2 import simple_spread_v4
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
from pettingzoo.test.example_envs import generated_agents_parallel_v0
from pettingzoo.utils import BaseParallelWrapper, OrderEnforcingWrapper, parallel_to_aec

import marlcurr as mc
from marlcurr.priors.random_play import RandomPlay
from tests.toys import SMALL, Clock, Counter, Episodes, Masked, Turns, Walk, always

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def guide(env, prior=None, **options):
    return mc.JumpStartWrapper(env, prior or always(2), **{"p_guide": 1} | options)


def finish(env, action=0):
    """Play a parallel environment's episode to its end, and return each step's infos."""
    infos = []
    while env.agents:
        infos.append(env.step(dict.fromkeys(env.agents, action))[4])
    return infos


def test_it_is_the_same_kind_of_environment():
    kinds = {ParallelEnv: Clock(), AECEnv: Turns(), gymnasium.Env: Walk(), mc.TeamEnv: mc.make_vec_env(Clock, 1)}
    for kind, env in kinds.items():
        for wrapper in (guide(env), copy.deepcopy(guide(env))):
            assert [isinstance(wrapper, each) for each in (mc.JumpStartWrapper, *kinds)] == [
                True,
                *(k is kind for k in kinds),
            ]


def test_reset_plays_the_guided_steps_and_reports_them():
    env = guide(Clock(), horizon=3)
    observations, infos = env.reset(seed=0)
    assert observations["a1"][0] == 3
    assert (infos["a1"]["guided_steps"], infos["a1"]["guided_return"]) == (3, 3)
    history = infos["a1"]["guided_history"]
    assert ([seen[0] for seen in history.observations], history.actions) == ([0, 1, 2], [2, 2, 2])
    finish(env)
    assert [step["a0"] for step in env.unwrapped.log[-1]] == [2, 2, 2, 0, 0]


def test_shown_steps_say_what_was_executed_and_a_newcomer_follows_the_episodes_clock():
    env = guide(Clock(length=8, joins={"a2": 3}), horizon=5, show_guided=True)
    assert env.reset(seed=0)[0]["a0"][0] == 0
    notes = [(infos["a2"]["guided"], infos["a2"]["action"]) for infos in finish(env)[3:]]
    assert notes == [(True, 2)] * 2 + [(False, 0)] * 3
    assert [step["a0"] for step in env.unwrapped.log[-1]] == [2] * 5 + [0] * 3


@pytest.mark.parametrize("horizon", [None, 5, 10**6])
def test_guidance_happens_on_a_task_of_fixed_length(horizon):
    env = guide(Clock(), horizon=horizon)
    assert (env.reset()[1]["a0"]["guided_steps"], env.horizon, len(finish(env))) == (4, horizon or 5, 1)


def test_reset_is_live_and_bounded_when_the_prior_keeps_ending_the_episode():
    class Shrinking(Clock):
        def reset(self, seed=None, options=None):
            self.length = max(self.length - 1, 1)
            return super().reset(seed, options)

    env = guide(Shrinking(length=300), horizon=300)
    env.reset()
    assert env.agents
    assert len(env.unwrapped.log) < 8
    one_step = guide(Clock(length=1))
    assert (one_step.reset()[1]["a0"]["guided_steps"], len(one_step.agents)) == (0, 3)


def test_by_default_guidance_fades_to_nothing_beside_a_hopeless_learner():
    inner = Clock(1, 20)
    inner.reward = lambda agent, actions: actions[agent]
    env, guided = mc.JumpStartWrapper(inner, always(2), seed=0), []
    while env.horizon and len(guided) < 25_000:
        guided.append(env.reset()[1]["a0"]["guided_steps"])
        finish(env)
        inner.log.clear()
    assert (env.horizon, max(guided)) == (0, 19)
    assert 5000 < np.count_nonzero(guided) <= 10_000
    assert np.mean(np.array(guided) > 0) == pytest.approx(0.5, abs=0.02)


def test_wrappers_share_a_schedule_and_a_good_learner_passes_it_quickly():
    first = guide(Clock())
    envs = [first, guide(Clock(), schedule=first.schedule)]
    for episode in range(320):
        envs[episode % 2].reset()
        finish(envs[episode % 2])
    assert [env.horizon for env in envs] == [0, 0]


def test_switching_guidance_off():
    env = guide(Clock(), horizon=4, show_guided=True)
    env.reset()
    env.guiding = False
    before = env.schedule.state_dict()
    for _ in range(2):
        assert not any(infos["a0"]["guided"] for infos in finish(env))
        env.reset()
    assert env.schedule.state_dict() == before


def test_each_agent_can_have_its_own_horizon():
    schedule = mc.GuideSchedule(4, stages=(2, 4))
    schedule.report(0)
    env = guide(Clock(4), schedule=schedule, show_guided=True)
    env.reset()
    assert np.sum([[infos[a]["guided"] for a in env.possible_agents] for infos in finish(env)], 0).tolist() == [
        2,
        2,
        3,
        3,
    ]
    team = guide(mc.make_vec_env(Clock, 1, agents=4), schedule=schedule)
    team.reset()
    assert sum(team.step([[0] * 4]).guided[0].astype(int) for _ in range(5)).tolist() == [2, 2, 3, 3]
    with pytest.raises(mc.InputError, match="pass show_guided=True"):
        guide(Clock(4), schedule=schedule)


@pytest.mark.parametrize("show", [False, True])
def test_aec_horizons_count_cycles_and_finished_agents_get_none(show):
    env, rewards = guide(Turns(quit=("a1", "a2")), horizon=2, show_guided=show), 0
    env.reset()
    for agent in env.agent_iter():
        _, reward, terminated, truncated, _ = env.last()
        rewards += reward * (agent == "a0")
        env.step(None if terminated or truncated else 0)
    team = ["a0", "a1", "a2", "a3"]
    expected = [(a, 2) for a in team * 2] + [(a, 0) for a in team] + [("a1", None), ("a2", None)]
    assert env.unwrapped.log == expected + [("a0", 0), ("a3", 0)] * 3 + [("a0", None), ("a3", None)]
    assert rewards == (6 if show else 4)


def test_aec_agents_that_finish_before_the_hand_over_are_gone():
    env = guide(Turns(quit=("a0", "a2")), horizon=4)
    env.reset()
    assert (env.agents, env.agent_selection, env.observe("a1")[0]) == (["a1", "a3"], "a1", 4)
    assert guide(Turns(quit=("a0",))).horizon == 6


@pytest.mark.parametrize("show", [False, True])
def test_gymnasium(show):
    env = gymnasium.wrappers.RecordEpisodeStatistics(guide(Walk(), lambda seen, info: 2, horizon=4, show_guided=show))
    assert env.reset(seed=0)[0] == (0 if show else 4)
    infos = [env.step(1)[4] for _ in range(6 if show else 2)]
    assert infos[-1]["episode"]["r"] == (10 if show else 2)
    check_env(
        mc.JumpStartWrapper(gymnasium.make("CartPole-v1"), lambda seen, info: 0, show_guided=show),
        skip_render_check=True,
    )


@pytest.mark.parametrize("show", [False, True])
@pytest.mark.parametrize("p_guide", [0.5, 1])
def test_pettingzoos_checks_alone_and_stacked(show, p_guide):
    def make(env, prior=None):
        return guide(env, prior, p_guide=p_guide, show_guided=show)

    parallel = [
        lambda: make(simple_spread_v4.parallel_env()),
        lambda: make(mc.make_env("battle/3m"), "kite"),
        lambda: BaseParallelWrapper(make(BaseParallelWrapper(Clock(leaves={"a0": 2})))),
    ]
    for factory in parallel:
        parallel_api_test(factory())
        parallel_seed_test(factory)
    turn_based = [
        lambda: make(simple_spread_v4.env()),
        lambda: OrderEnforcingWrapper(make(Turns(quit=("a1",)))),
        lambda: make(parallel_to_aec(mc.make_env("battle/5m_vs_6m")), "medium-5m_vs_6m"),
    ]
    for factory in turn_based:
        api_test(factory())
        seed_test(factory)


def test_measuring_the_prior_does_not_seed_an_unseeded_environment():
    assert len({guide(Clock()).reset()[0]["a0"][2] for _ in range(5)}) == 5


LEARNERS_ENVS = {
    "team": lambda **options: guide(mc.make_vec_env(Clock, 2), **options),
    "parallel": lambda **options: guide(Clock(), **options),
    "aec": lambda **options: guide(parallel_to_aec(Clock()), **options),
    "stacked": lambda **options: BaseParallelWrapper(guide(Clock(), **options)),
    "inside a factory": lambda **options: mc.make_vec_env(lambda: guide(Clock(), **options), 2),
    "aec inside a factory": lambda **options: mc.make_vec_env(lambda: guide(parallel_to_aec(Clock()), **options), 2),
}


@pytest.mark.parametrize("name", LEARNERS_ENVS)
@pytest.mark.parametrize("horizon", [0, 3, 5])
def test_our_learners_store_the_guided_steps_as_executed(name, horizon):
    episodes = Episodes()
    mc.QMIX(LEARNERS_ENVS[name](horizon=horizon), seed=0, **SMALL).learn(60, [episodes])
    assert len(episodes) == 12
    for episode in episodes:
        assert episode.guided.tolist() == [[t < horizon] * 3 for t in range(5)]
        assert (episode.action[:horizon] == 2).all()


@pytest.mark.parametrize("vectorised", [False, True])
@pytest.mark.parametrize("catch_up", [False, True])
def test_our_learners_report_their_greedy_score_after_the_prior_or_alone(vectorised, catch_up, monkeypatch):
    def make():
        env = Clock()
        env.reward = lambda agent, actions: actions[agent]
        return env

    schedule = mc.GuideSchedule(3, review_steps=100, catch_up=catch_up)
    env, scores = guide(mc.make_vec_env(make, 2) if vectorised else make(), schedule=schedule, p_guide=0.5), []
    monkeypatch.setattr(mc.GuideSchedule, "report", lambda schedule, score: scores.append(score))
    learner = mc.QMIX(env, seed=0, batch_size=5000)
    learner.online.agent.head.bias.data[0, 1] = 100
    learner.learn(450)
    assert (scores, env.schedule.best, env.schedule.stage) == ([5 * 1 if catch_up else 3 * 2 + 2 * 1] * 4, 10, 0)


def test_a_prior_with_memory_is_reset_and_never_shared_between_episodes():
    prior = Counter()
    envs = [guide(Clock(), prior, horizon=5, show_guided=True) for _ in range(2)]
    for _ in range(2):
        for env in envs:
            env.reset()
        for _ in range(5):
            for env in envs:
                env.step(dict.fromkeys(env.agents, 0))
    assert [[step["a0"] for step in env.unwrapped.log[-1]] for env in envs] == [[0, 1, 2, 0, 1]] * 2
    assert prior.resets == 2


@pytest.mark.parametrize("make", [Clock, lambda: mc.make_vec_env(Clock, 2)])
def test_state_fits_a_torch_checkpoint(make, tmp_path):
    def tosses(env):
        return [env.reset() and env.state_dict()["schedule"]["episodes"] for _ in range(20)]

    env, fresh = mc.JumpStartWrapper(make(), always(0)), mc.JumpStartWrapper(make(), always(0))
    env.reset()
    env.schedule.report(5)
    torch.save(env.state_dict(), tmp_path / "state")
    fresh.load_state_dict(torch.load(tmp_path / "state", weights_only=True))
    assert (fresh.horizon, tosses(fresh)) == (4, tosses(env))


@pytest.mark.parametrize("make", [Masked, lambda: parallel_to_aec(Masked()), lambda: mc.make_vec_env(Masked, 2)])
@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (lambda observations, infos: 1 / 0, "the prior raised ZeroDivisionError"),
        (lambda observations, infos: {"a0": 1}, "the prior gave no action for a1"),
        (lambda observations, infos: [1, 1, 1], "the prior must give a dictionary"),
        (always(0), r"the prior chose illegal action 0 for a0; its legal actions are \[1, 2\]"),
        (always(1.5), "the prior chose illegal action 1.5 for a0"),
    ],
)
def test_a_faulty_prior_is_named(make, prior, message):
    with pytest.raises(mc.InputError, match=message):
        guide(make(), prior).reset()


def test_the_blame_for_an_illegal_action_goes_to_whoever_chose_it():
    class Stubborn(mc.ArrayPolicy):
        def identity(self):
            return "stubborn"

        def _actor(self, num_envs):
            return lambda step, wanted: np.full_like(step.action, 8)

    for p_guide, chooser in ((1, "the prior"), (0, "the caller")):
        inner = mc.make_vec_env("battle/3m", 1)
        env = guide(inner, Stubborn(inner.spec), horizon=2, p_guide=p_guide)
        env.reset()
        with pytest.raises(mc.IllegalActionError, match=f"^{chooser}.* for agent_0"):
            env.step([[7, 7, 7]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p_guide": 1.5}, "p_guide"),
        ({"env": "battle/3m"}, "environment to guide, got str"),
        ({"prior": 3}, "expected a policy"),
        ({"schedule": mc.GuideSchedule(), "stages": 3}, "give them to GuideSchedule"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(mc.InputError, match=message):
        mc.JumpStartWrapper(**{"env": Clock(), "prior": always(0)} | options)


class OwnWrapper(ParallelEnv):
    """Written without PettingZoo's base class. It adds `shift` to each action."""

    def __init__(self, env, shift=0):
        self._inner, self.shift, self.possible_agents = env, shift, env.possible_agents
        self.observation_space, self.action_space, self.reset = env.observation_space, env.action_space, env.reset

    agents = property(lambda self: self._inner.agents)

    def step(self, actions):
        return self._inner.step({agent: (action + self.shift) % 3 for agent, action in actions.items()})


def test_guidance_is_found_inside_a_hand_written_wrapper():
    env, episodes = OwnWrapper(guide(Clock(), horizon=3)), Episodes()
    assert mc.evaluate(always(0), env, episodes=2).lengths.tolist() == [5, 5]
    mc.QMIX(env).learn(5, [episodes])
    assert episodes[0].guided[:, 0].tolist() == [1, 1, 1, 0, 0]
    with pytest.raises(mc.InputError, match="put JumpStartWrapper outside it"):
        mc.QMIX(OwnWrapper(guide(Clock(), horizon=3), shift=1)).learn(5)


def test_two_shown_wrappers_report_what_was_really_executed():
    env = guide(guide(Clock(), horizon=1, show_guided=True), always(1), horizon=2, show_guided=True)
    env.reset()
    assert [(each["a0"]["guided"], each["a0"]["action"]) for each in finish(env)[:3]] == [(1, 2), (1, 1), (0, 0)]


def test_the_users_wrapper_still_switches_a_learners_guidance():
    env, episodes = guide(Clock(), horizon=3), Episodes()
    learner = mc.QMIX(env).learn(5, [episodes])
    env.guiding = False
    learner.learn(5, [episodes])
    assert [episode.guided.any() for episode in episodes] == [True, False]


def test_wrappers_with_one_seed_leave_their_environments_streams_apart():
    envs = [Clock() for _ in range(3)]
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    assert len({guide(env, seed=0).reset()[0]["a0"][2] for env in envs}) == 3


@pytest.mark.parametrize("seed", [0, 42])
def test_a_loop_that_always_gives_the_same_seed_is_still_guided_half_the_time(seed):
    env = guide(Clock(), p_guide=0.5, horizon=2)
    assert 0.4 < np.mean([env.reset(seed=seed)[1]["a0"]["guided_steps"] > 0 for _ in range(600)]) < 0.6


def test_agents_need_not_be_known_in_advance():
    parallel_api_test(guide(generated_agents_parallel_v0.parallel_env(), always(0), horizon=3), num_cycles=20)


def test_guidance_survives_an_environment_that_does_not_repeat():
    class Unruly(Clock):
        def reset(self, seed=None, options=None):
            self.leaves = {f"a{generator.integers(3)}": 1}
            return super().reset()

    generator = np.random.default_rng(0)
    assert mc.QMIX(guide(Unruly()), **SMALL).learn(300, [mc.Evaluation(7, 1)]).episodes > 10


def test_a_guided_step_is_reported_for_an_agent_that_got_no_reward():
    class Sparse(Clock):
        def step(self, actions):
            observations, _, *rest = super().step(actions)
            return observations, {"a0": 1.0}, *rest

    env = guide(Sparse(), horizon=1, show_guided=True)
    env.reset()
    assert finish(env)[0]["a1"] == {"guided": True, "action": 2}


def test_help_shows_the_wrappers_arguments():
    assert list(inspect.signature(mc.JumpStartWrapper).parameters)[:3] == ["env", "prior", "p_guide"]


def test_catching_up_measures_random_play_within_continuous_bounds():
    env = mc.make_vec_env("mamujoco/InvertedPendulum-1x1", 1)
    guided = mc.JumpStartWrapper(env, RandomPlay(1), schedule=mc.GuideSchedule(catch_up=True), seed=0)
    with pytest.warns(UserWarning, match="the prior is not used"):
        assert guided.horizon == 0
    assert guided.schedule.chance == pytest.approx(guided.schedule.best, rel=0.3)
