import errno
import json
import os
import signal
import zipfile

import numpy as np
import pytest
from mpe2 import simple_spread_v4

import marlcurr as mc
from tests.toys import SMALL, Clock, Counter, Masked, Picture, always, last_legal, weights


class Varied(Clock):
    """Its length and rewards are random, and a pickle of it would come back as new."""

    def reset(self, seed=None, options=None):
        outcome = super().reset(seed, options)
        self.length = 3 + int(9 * self.noise)
        return outcome

    def reward(self, agent, actions):
        return actions[agent] * self.generator.random()

    def __reduce__(self):
        return Varied, ()


def fading():
    return mc.DecayingRegularizer(mc.losses.cfcql, steps=500)


def guided(env, prior, catch_up=False, **options):
    return mc.JumpStartWrapper(env, prior, schedule=mc.GuideSchedule(review_steps=150, catch_up=catch_up), **options)


ENVS = {
    "battle": lambda: mc.make_vec_env("battle/3m", 3),
    "battle with a rule": lambda: guided(mc.make_vec_env("battle/6h_vs_8z", 3), "kite", p_guide=0.8),
    "battle with a network": lambda: guided(mc.make_vec_env("battle/5m_vs_6m", 3), "medium-5m_vs_6m"),
    "one instance": Varied,
    "masks": lambda: guided(Masked(length=7, leaves={"a0": 2}), last_legal),
    "images": lambda: mc.make_vec_env(Picture, 2, shape=(8, 9)),
    "mpe": lambda: mc.make_vec_env(simple_spread_v4.parallel_env, 2),
    "a prior with memory": lambda: guided(mc.make_vec_env(Varied, 3), Counter(), p_guide=0.8),
    "workers": lambda: guided(mc.make_vec_env(Varied, 2, workers=True), Counter()),
    "wrappers inside": lambda: mc.make_vec_env(lambda: guided(Varied(), Counter()), 3),
    "net damage, catching up": lambda: guided(mc.NetDamageWrapper(mc.make_vec_env("battle/MMM", 3)), "kite", True),
}


@pytest.mark.parametrize("name", ENVS)
@pytest.mark.filterwarnings("error::UserWarning")
def test_resuming_is_exact(name, tmp_path):
    options = SMALL | {"batch_size": 4, "buffer_size": 12, "extra_updates": 2, "extra_update_steps": 400}
    whole = mc.QMIX(ENVS[name](), seed=0, regularizer=fading(), **options).learn(803)
    learner = mc.QMIX(ENVS[name](), seed=0, regularizer=fading(), **options)
    for steps in (0, 202, 301, 300):
        learner.learn(steps).save(tmp_path / "checkpoint")
        learner.env.close()
        learner = mc.QMIX.load(tmp_path / "checkpoint", ENVS[name](), regularizer=fading())
    assert (learner.steps, learner.updates) == (803, whole.updates)
    assert whole.updates >= 3
    np.testing.assert_array_equal(weights(learner), weights(whole))
    assert learner.env.state_dict() == whole.env.state_dict()
    learner.env.close()
    whole.env.close()


def test_an_environment_that_does_not_repeat_restarts_its_episodes_and_says_so(tmp_path):
    def make():
        env = Clock()
        env.reset = lambda seed=None, options=None: Clock.reset(env)
        return env

    mc.QMIX(make(), seed=0, **SMALL).learn(102).save(tmp_path / "checkpoint")
    with pytest.warns(UserWarning, match="did not repeat itself"):
        learner = mc.QMIX.load(tmp_path / "checkpoint", make())
    learner.learn(100)
    batch = learner.replay.sample(40, np.random.default_rng(0))
    assert batch.obs[:, 0, 0].tolist() == list(range(6)) * 40


@pytest.fixture
def checkpoint(tmp_path):
    env = mc.JumpStartWrapper(Clock(), always(0))
    mc.QMIX(env, seed=0, regularizer=fading(), **SMALL).learn(100).save(tmp_path / "checkpoint")
    return tmp_path / "checkpoint"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"regularizer": None}, "saved with a regularizer.*pass regularizer= again"),
        ({"env": Clock()}, "saved with a prior"),
        ({"lr": 0.5}, "lr was 0.001 and is now 0.5"),
        ({"regularizer": mc.DecayingRegularizer(mc.losses.cfcql, 2, 500)}, "alpha was 1.0 and is now 2.0"),
        ({"env": mc.JumpStartWrapper(Clock(), always(0), p_guide=1)}, "p_guide was 0.5 and is now 1"),
        ({"env": mc.JumpStartWrapper(Clock(4), always(0))}, "team was '3 agents"),
    ],
)
def test_a_different_setup_is_refused_by_name(checkpoint, change, message):
    with pytest.raises(mc.InputError, match=message):
        mc.QMIX.load(checkpoint, **{"env": mc.JumpStartWrapper(Clock(), always(0)), "regularizer": fading()} | change)


def test_damage_anywhere_is_noticed_or_harmless(checkpoint):
    def load():
        return weights(
            mc.QMIX.load(checkpoint, mc.JumpStartWrapper(Clock(), always(0)), regularizer=fading()).learn(20)
        )

    sound, expected, errors = checkpoint.read_bytes(), load(), []
    for at in range(0, len(sound), len(sound) // 100):
        for content in (sound[:at], sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :]):
            checkpoint.write_bytes(content)
            try:
                np.testing.assert_array_equal(load(), expected)
            except mc.InputError as error:
                errors.append(str(error))
    assert len(errors) > 180
    assert all("is damaged" in error for error in errors)


def test_a_newer_format_is_refused(checkpoint):
    with zipfile.ZipFile(checkpoint, "w") as archive:
        archive.writestr("state.json", json.dumps({"format": "checkpoint", "version": 2}))
    with pytest.raises(mc.InputError, match="checkpoint format 2, newer"):
        mc.QMIX.load(checkpoint, Clock())


def test_a_full_disk_leaves_the_old_checkpoint(checkpoint, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = checkpoint.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"could not write .*checkpoint: No space left"):
        mc.QMIX(Clock()).save(checkpoint)
    assert (list(checkpoint.parent.iterdir()), checkpoint.read_bytes()) == ([checkpoint], before)


def test_ctrl_c_waits_for_the_end_of_a_step_and_saves(tmp_path):
    sent = []

    class Interrupt(mc.Callback):
        def on_episode(self, learner, episode):
            if learner.episodes == 16 and not sent:
                sent.append(signal.raise_signal(signal.SIGINT))

    with pytest.raises(KeyboardInterrupt):
        mc.QMIX(mc.make_vec_env(Clock, 4), seed=0, **SMALL).learn(300, [Interrupt(), mc.Checkpoints(tmp_path / "c")])
    learner = mc.QMIX.load(tmp_path / "c", mc.make_vec_env(Clock, 4))
    assert learner.steps == 80
    whole = mc.QMIX(mc.make_vec_env(Clock, 4), seed=0, **SMALL).learn(300)
    np.testing.assert_array_equal(weights(learner.learn(220)), weights(whole))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("first", range(20, 200, 13))
def test_wrappers_inside_resume_with_the_horizon_that_their_episode_began_with(first, tmp_path):
    def make():
        schedule = mc.GuideSchedule(patience=15)
        return mc.make_vec_env(lambda: mc.JumpStartWrapper(Varied(), Counter(), p_guide=1, schedule=schedule), 3)

    mc.QMIX(make(), seed=0, **SMALL).learn(first).save(tmp_path / "c")
    resumed = mc.QMIX.load(tmp_path / "c", make()).learn(250 - first)
    np.testing.assert_array_equal(weights(resumed), weights(mc.QMIX(make(), seed=0, **SMALL).learn(250)))


def test_saving_from_on_episode_loses_no_episode_and_options_are_checked(tmp_path):
    class Saver(mc.Callback):
        def on_episode(self, learner, episode):
            if not (tmp_path / "c").exists():
                learner.save(tmp_path / "c")

    mc.QMIX(mc.make_vec_env(Clock, 3, length=4)).learn(12, [Saver()])
    assert len(mc.QMIX.load(tmp_path / "c", mc.make_vec_env(Clock, 3, length=4)).replay) == 3
    with pytest.raises(mc.InputError, match="option length was 4 and is now 9"):
        mc.QMIX.load(tmp_path / "c", mc.make_vec_env(Clock, 3, length=9))
