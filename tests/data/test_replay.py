import dataclasses
import weakref

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import marlcurr as mc
from marlcurr.data.compression import compress, concatenate
from marlcurr.data.replay import EpisodeReplay
from marlcurr.data.shelves import Shelves
from tests.toys import Clock, Episodes


def episode(length, reward=0.0, terminated=True, agents=2, size=3):
    rows = length + 1
    seen = np.full((rows, agents, size), reward + 1, np.float32), np.ones((rows, 4), np.float32)
    masks = np.ones((rows, agents, 2), bool), np.ones((rows, agents), bool)
    done = np.ones((length, agents), np.int64), np.zeros((length, agents), bool), np.full(length, reward, np.float32)
    return mc.Episode(*seen, *masks, *done, terminated=terminated, won=False)


@given(arrays(st.sampled_from([np.float32, np.uint8]), array_shapes(min_dims=2, max_side=40, max_dims=2)))
def test_compression_keeps_every_bit(array):
    parts, rows = [compress(array), compress(array[:1])], [len(array), 1]
    joined = concatenate(parts, rows, array.shape[1:], images=array.dtype == np.uint8)
    assert joined.tobytes() == array.tobytes() + array[:1].tobytes()


def test_a_batch_by_hand_and_the_oldest_episode_goes():
    replay = EpisodeReplay(2, (2, 3), (4,))
    for each in (episode(5, 9.0), episode(2, 1.0, terminated=False), episode(1, 2.0)):
        replay.add(each)
    batches = [replay.sample(2, np.random.default_rng(seed)) for seed in range(9)]
    batch = next(batch for batch in batches if batch.reward[0] == 1)
    assert batch.reward.tolist() == [1, 1, 0, 2, 0]
    assert batch.obs[:, 0, 0].tolist() == [2, 2, 2, 3, 3]
    flags = batch.first, batch.valid, batch.terminated, batch.truncated
    assert np.array(flags).tolist() == [[1, 0, 0, 1, 0], [1, 1, 0, 1, 0], [0, 0, 0, 1, 0], [0, 1, 0, 0, 0]]


@given(st.integers(2, 90), st.sampled_from([0.0, 0.4, 1.0]))
def test_batches_come_from_the_latest_share_of_all_episodes(added, recency):
    replay, generator = EpisodeReplay(30, (2, 3), (4,)), np.random.default_rng(0)
    replay.recency = recency
    for number in range(added):
        replay.add(episode(1, number))
    seen = {int(number) for _ in range(150) for number in replay.sample(2, generator).reward[::2]}
    assert seen == set(range(added)[-min(max(round(recency * added), 16), 30) :])


def test_guided_steps_are_kept_and_a_state_without_them_has_none():
    replay, loaded, guided = EpisodeReplay(2, (2, 3), (4,)), EpisodeReplay(2, (2, 3), (4,)), [[1, 0], [0, 0]]
    replay.add(dataclasses.replace(episode(2), guided=np.array(guided, bool)))
    loaded.load_state_dict(state := replay.state_dict())
    assert next(loaded.episodes()).guided.tolist() == guided
    loaded.load_state_dict({name: part for name, part in state.items() if name != "guided"})
    assert next(loaded.episodes()).guided.tolist() == [[0, 0], [0, 0]]


def test_shelves_keep_copies_and_free_a_block_with_its_last_array():
    shelves, arrays = Shelves(), [np.arange(3, dtype=np.uint8), np.ones((5, 2)), np.zeros(0), np.arange(10**6)]
    kept = list(map(shelves.keep, arrays))
    assert all(a.flags.aligned and a.tobytes() == b.tobytes() for a, b in zip(kept, arrays, strict=True))
    block = weakref.ref(kept[0].base)
    del kept[0]
    assert block() is not None
    del kept[:2]
    assert block() is None


def test_a_batch_from_two_replays():
    own, other = EpisodeReplay(2, (2, 3), (4,)), EpisodeReplay(2, (2, 3), (4,))
    own.add(episode(2, 1.0))
    other.add(episode(1, 5.0))
    assert own.sample(1, np.random.default_rng(0), other, 1).reward.tolist() == [1, 1, 0, 5, 0]
    assert own.sample(0, np.random.default_rng(0), other, 2).reward.tolist() == [5, 0, 5, 0]


def test_episodes_come_back_oldest_first():
    replay, added = EpisodeReplay(2, (2, 3), (4,)), [episode(5), episode(2, 1.0, terminated=False), episode(1, 2.0)]
    for each in added:
        replay.add(each)
    np.testing.assert_equal(*([dataclasses.asdict(each) for each in some] for some in (replay.episodes(), added[1:])))


def test_memory_follows_the_steps_stored():
    replay = EpisodeReplay(5000, (6, 156), (4,))
    for _ in range(10):
        replay.add(episode(20, agents=6, size=156))
    plain = 5000 * 21 * 6 * 156 * 4
    assert plain < replay.expected_bytes() < 1.06 * plain


@given(st.lists(st.integers(1, 30), min_size=1, max_size=4))
def test_recorded_episodes_are_whole_and_restarts_are_not_counted(lengths):
    envs, episodes = [Clock(length=length) for length in lengths], Episodes()
    learner = mc.QMIX(mc.make_vec_env(iter(envs).__next__, len(envs)), seed=0, batch_size=5000)
    learner.learn(150, [episodes])
    assert learner.steps == 150 <= sum(len(actions) for env in envs for actions in env.log) < 150 + len(envs)
    assert len(episodes) == sum(len(actions) == env.length for env in envs for actions in env.log)
    logs = [[list(step.values()) for step in actions] for env in envs for actions in env.log]
    for each in episodes:
        assert each.obs[:, 0, 0].tolist() == list(range(len(each) + 1))
        assert each.action.tolist() in logs
