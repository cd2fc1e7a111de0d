import pytest

import marlcurr as mc
from marlcurr.experiments.methods import configure
from marlcurr.learners.settings import QMIXSettings
from tests.devices import assert_alike, device_for, on_each
from tests.toys import SMALL, Clock, weights

CLOCK = "tests.toys:Clock"


def recipe(env, **settings):
    config = configure(env, seed=0, **settings)
    return config.family.build(config, config.family.make_env(config))


@pytest.mark.parametrize(
    ("env", "given", "method", "entities"),
    [
        ("battle/6h_vs_8z", {}, "boost", True),
        ("battle/3m", {"prior": "kite"}, "boost", True),
        ("battle/3m", {"env_options": ("obs_starcraft=false", "obs_timestep_number=true")}, "qmix", False),
        (CLOCK, {}, "qmix", False),
        (CLOCK, {"prior": "tests.toys:last_legal"}, "boost", False),
    ],
)
def test_the_recommended_method(env, given, method, entities):
    config = configure(env, **given)
    assert (config.method, config.values()["entities"]) == (method, entities)


def test_the_loss_fades_with_the_stages_and_resumes_exactly(tmp_path):
    settings = {"prior": "focus-fire", "patience": 40, "batch_size": 4, "hidden_size": 8}
    whole, seen = mc.QMIX(**recipe("battle/3m", **settings).arguments), set()
    whole.learn(600).save(tmp_path / "run.zip")
    while whole.steps < 2500:
        seen.add((whole.env.schedule.stage, whole.regularizer.weight(whole.steps)))
        whole.learn(100)
    assert seen >= {(2, 0.5), (3, 0.25), (4, 0)}
    assert whole.env.horizon == 0
    resumed = mc.QMIX.load(tmp_path / "run.zip", **recipe("battle/3m", **settings).arguments)
    assert 0 < resumed.regularizer.weight(resumed.steps) < 1
    assert (weights(resumed.learn(whole.steps - resumed.steps)) == weights(whole)).all()


@pytest.mark.parametrize("given", [{"alpha": 2}, {"guided_share": 0.5}, {"prior": "kite", "alpha_steps": 5}])
def test_a_setting_with_no_effect_is_refused(given):
    with pytest.raises(mc.InputError, match=r"boost cannot use (alpha|guided_share)"):
        configure("battle/3m", **given)


def test_the_documented_parts_are_the_method():
    schedule, small = mc.GuideSchedule(**mc.BOOST_SCHEDULE | {"threshold": 0.75}), {"hidden_size": 8, "batch_size": 4}
    env = mc.JumpStartWrapper(mc.NetDamageWrapper(mc.make_vec_env("battle/2s3z")), "kite", schedule=schedule, seed=0)
    fading = mc.DecayingRegularizer(mc.losses.scaled_cfcql, schedule=schedule.remaining)
    own = mc.QMIX(env, regularizer=fading, entities=True, guided_share=0.8, seed=0, **mc.BOOST_LEARNER | small).learn(
        3000
    )
    named = mc.QMIX(**recipe("battle/2s3z", prior="kite", **small).arguments).learn(3000)
    assert own.updates > 20
    assert (weights(own) == weights(named)).all()


@pytest.mark.parametrize("prior", ["RandomPlay", "StandStill"])
def test_a_prior_that_knows_nothing_leaves_the_unguided_run(prior):
    def run(**given):
        return weights(mc.QMIX(**recipe("battle/3m", hidden_size=8, batch_size=4, **given).arguments).learn(1000))

    with pytest.warns(UserWarning, match="the prior is not used"):
        assert (run(prior=f"benchmarks.poor_priors:{prior}") == run()).all()


def test_the_guided_share_of_the_loss_covers_the_priors_steps_alone():
    def rows(step, q, actions, mix, legal, valid):
        return valid.sum()

    env = mc.JumpStartWrapper(mc.make_vec_env("battle/3m", 2), "focus-fire", p_guide=1, horizon=3)
    learner = mc.QMIX(env, regularizer=rows, td_weight=0, guided_share=0.75, seed=0).learn(300)
    episodes = list(learner.replay.episodes())[:2]
    assert [each.guided.any(1).nonzero()[0].tolist() for each in episodes] == [[0, 1, 2]] * 2
    assert learner.loss(learner.replay.batch_of(episodes)) == 0.25 * sum(map(len, episodes)) + 0.75 * 6


@pytest.mark.parametrize("env", ["battle/3m", CLOCK])
def test_a_learner_setting_with_no_effect_has_its_plain_default(env):
    """Its checkpoint has the setting and its run folder does not, so any other value would stop older runs resuming."""
    config = configure(env, method="boost")
    unused = {name: value for name, value in vars(config[QMIXSettings]).items() if name not in config.flat()}
    assert unused == {name: getattr(QMIXSettings, name) for name in ("guided_share", "target_episodes")}


def test_a_chosen_period_of_target_copies_replaces_averaging():
    assert configure("battle/3m", target_episodes=20).values()["averaging"] == 0
    with pytest.raises(mc.InputError, match="cannot use target_episodes"):
        configure("battle/3m", target_episodes=20, averaging=0.1)


@on_each
def test_its_parts_learn_on_a_device_as_on_the_cpu(where):
    def run(device):
        fading = mc.DecayingRegularizer(mc.losses.scaled_cfcql)
        settings = SMALL | {"epsilon_end": 1.0, "entities": True, "device": device, "lr": 1e-4, "averaging": 0.1}
        return mc.QMIX(mc.make_vec_env("battle/MMM", 2), seed=0, regularizer=fading, **settings).learn(1300)

    expected = run("cpu")
    with device_for(where) as device:
        learner = run(device)
    assert learner._graphed._graphs
    assert_alike(learner.online, expected.online)
    assert_alike(learner.policy.network, expected.policy.network)


@on_each
def test_graphs_follow_soaps_new_bases(where):
    def run(device, graphs):
        kind = mc.QMIX if graphs else type("Unrecorded", (mc.QMIX,), {})
        settings = SMALL | {"optimizer": "soap", "epsilon_end": 1.0, "device": device, "lr": 1e-4}
        return kind(mc.make_vec_env(Clock, 2), seed=0, **settings).learn(1500)

    with device_for(where) as device:
        recorded, plain = run(device, True), run(device, False)
    assert recorded._graphed._graphs
    assert not plain._graphed._graphs
    assert recorded.updates > 50
    assert_alike(recorded.online, plain.online)
