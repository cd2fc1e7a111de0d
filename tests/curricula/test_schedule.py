import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marlcurr import GuideSchedule, InputError

GENERATOR = np.random.default_rng(0)


def test_stages_are_evenly_spaced():
    schedule, horizons = GuideSchedule(27, stages=4), []
    for _ in range(6):
        horizons.append(schedule.horizon)
        schedule.report(1)
    assert horizons == [27, 20, 14, 7, 0, 0]


@pytest.mark.parametrize(
    ("best", "scores", "stages"),
    [
        (10, [9.4, 9.7, 9.0, 13.0, 5.0], [0, 1, 1, 2, 2]),  # means 9.4, 9.55, 9.37, 10.57 and 9.0
        (-10, [-10.6, -10.2, -11.0], [0, 1, 1]),
    ],
)
def test_the_gate_by_hand(best, scores, stages):
    schedule = GuideSchedule()
    schedule.calibrate(20, best)
    assert [schedule.report(score) or schedule.stage for score in scores] == stages


def test_in_catching_up_a_lucky_score_does_not_raise_the_bar():
    schedule = GuideSchedule(threshold=0.9, catch_up=True)
    schedule.calibrate(20, 10)
    assert [schedule.report(score) or schedule.stage for score in (8, 20, 0, 8, 8)] == [0, 1, 2, 3, 3]
    assert schedule.best == 10


def test_catching_up_is_measured_from_random_play():
    schedule = GuideSchedule(threshold=0.75, catch_up=True)
    schedule.calibrate(20, -10)
    schedule.compare_with_chance(np.array([-19.0, -17.0]))
    assert [schedule.report(score) or schedule.stage for score in (-12.1, -11.9)] == [0, 1]


@pytest.mark.parametrize(
    ("prior", "returns", "is_used"),
    [(3.1, [0, 2], True), (2.9, [0, 2], False), (0.01, [0, 0], True), (0, [0, 0], True), (-0.01, [0, 0], False)],
)
def test_a_prior_must_beat_random_play_by_two_standard_errors(prior, returns, is_used, recwarn):
    schedule = GuideSchedule(catch_up=True)
    schedule.calibrate(20, prior)
    schedule.compare_with_chance(np.array(returns, float))
    assert (schedule.horizon, schedule.remaining()) == ((20, 1) if is_used else (0, 0))
    assert ["the prior is not used" in str(each.message) for each in recwarn] == [True] * (not is_used)


def test_training_returns_count_only_until_someone_reports():
    schedule = GuideSchedule(10)
    for _ in range(64):
        schedule.observe(1)
    schedule.report(0.5)
    for _ in range(64):
        schedule.observe(1)
    assert schedule.stage == 2


@given(st.integers(1, 50), st.integers(50, 400))
def test_patience_ends_guidance_however_poor_the_learner(stages, patience):
    schedule, forever = GuideSchedule(1000, stages=stages, patience=patience), GuideSchedule(9, patience=None)
    for each in (schedule, forever):
        each.calibrate(0, 100)
        for _ in range(patience):
            each.draw(GENERATOR)
            each.observe(0)
    assert (schedule.horizon, forever.horizon) == (0, 9)


def test_random_horizons_g1_and_g2():
    random, g1, g2 = (
        GuideSchedule(20, **o) for o in ({"random": True}, {"random": (False, True)}, {"stages": (10, 20)})
    )
    for _ in range(12):
        for schedule in (random, g1, g2):
            schedule.report(1)
    assert {random.draw(GENERATOR)[0] for _ in range(300)} == set(range(0, 21, 2))
    assert {tuple(g1.draw(GENERATOR)) for _ in range(300)} == {(0, horizon) for horizon in range(0, 21, 2)}
    assert g2.draw(GENERATOR) == [0, 8]


@pytest.mark.parametrize(
    "options",
    [
        {"horizon": -1},
        {"stages": 0},
        {"stages": ()},
        {"threshold": 2},
        {"patience": 3},
        {"stages": (1, 2), "random": (0, 1, 0)},
    ],
)
def test_bad_settings(options):
    with pytest.raises(InputError, match=next(iter(options))):
        GuideSchedule(**options)
