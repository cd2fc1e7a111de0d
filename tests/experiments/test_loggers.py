import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import marlcurr as mc
from tests.toys import Clock


class Logger(mc.Callback):
    def on_episode(self, learner, episode):
        learner.log({"=length": len(episode)})


def test_hooks_run_in_order_and_on_exit_survives_an_error():
    calls = []

    class Spy(mc.Callback):
        def __getattribute__(self, name):
            return lambda *arguments: calls.append(name.removeprefix("on_"))

    learner = mc.QMIX(Clock(length=2)).learn(2, [Spy(), Logger()])
    assert calls == ["start", "step", "step", "episode", "metrics", "step", "end", "exit"]
    broken = Logger()
    broken.on_step = lambda learner: learner.log({"name": "text"})
    with pytest.raises(mc.InputError, match="name is 'text'"):
        learner.learn(2, [Spy(), broken])
    assert calls[8:] == ["start", "step", "exit"]


def test_csv_and_tensorboard_follow_a_resumed_run(tmp_path):
    def callbacks():
        return [mc.Evaluation(10, 2), Logger(), mc.CSVLogger(tmp_path / "m.csv"), mc.TensorBoardLogger(tmp_path / "tb")]

    learner = mc.QMIX(Clock(length=8), seed=0).learn(12, callbacks())
    learner.save(tmp_path / "checkpoint")
    learner.learn(30, callbacks())  # lost, as after a kill
    mc.QMIX.load(tmp_path / "checkpoint", Clock(length=8)).learn(9, callbacks())
    header, *rows = (line.split(",") for line in (tmp_path / "m.csv").read_text().splitlines())
    assert header == ["step", "return", "win_rate", "length", "episodes", "updates", "seconds", "'=length"]
    assert [(*row[:3], row[-1]) for row in rows] == [
        ("0", "8.0", "", ""),
        ("8", "", "", "8"),
        ("10", "8.0", "", ""),
        ("16", "", "", "8"),
        ("20", "8.0", "", ""),
    ]
    events = EventAccumulator(str(tmp_path / "tb")).Reload()
    assert [(event.step, event.value) for event in events.Scalars("return")] == [(0, 8), (10, 8), (20, 8)]
    with pytest.raises(mc.InputError, match="another run's metrics"):
        mc.QMIX(Clock()).learn(1, callbacks())
