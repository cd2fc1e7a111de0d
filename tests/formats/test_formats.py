"""Files that each released format version wrote. They must open whole for ever, so never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import marlcurr as mc
from marlcurr.cli import main
from tests.test_cli import results
from tests.toys import Recall, weights

HERE = Path(__file__).parent
RUN = (
    "train battle/3m --prior kite --num-envs 2 --batch-size 2 --round-episodes 1 --hidden-size 4 --mixer-size 2 "
    "--hypernet-size 2 --eval-every 80 --eval-episodes 2"
)

# A changed simulator, or another CPU's rounding, may restart the unfinished episodes.
pytestmark = pytest.mark.filterwarnings("ignore:.*did not repeat itself")


def test_policy_1():
    policy = mc.load_policy(HERE / "1/recall.safetensors")
    assert mc.evaluate(policy, Recall(), episodes=30, seed=0).mean_return == 1


def test_checkpoint_1():
    schedule = mc.GuideSchedule(patience=None)
    env = mc.JumpStartWrapper(mc.make_vec_env("battle/3m", 2), "kite", schedule=schedule)
    learner = mc.QMIX.load(HERE / "1/run/checkpoint.zip", env, regularizer=mc.DecayingRegularizer(mc.losses.cfcql))
    assert (learner.steps, learner.updates, len(learner.replay), schedule.horizon) == (160, 20, 6, 27)
    policy = np.concatenate([each.detach().ravel() for each in mc.load_policy(HERE / "1/run").network.parameters()])
    np.testing.assert_array_equal(weights(learner)[: len(policy)], policy)


def test_run_folder_1(tmp_path):
    shutil.copytree(HERE / "1/run", tmp_path / "run")
    main([*RUN.split(), "--steps", "320", "--resume", "--out", str(tmp_path / "run")])
    rows = results(tmp_path / "run")[0]
    before = results(HERE / "1/run")[0]
    assert (len(rows), [{name: row[name] for name in before[0]} for row in rows[:3]]) == (5, before)


def test_sweep_folder_1(tmp_path, capsys):
    """Its one finished run is the sample run folder, and its second seed never started."""
    shutil.copytree(HERE / "1/sweep", tmp_path / "s")
    shutil.copytree(HERE / "1/run", tmp_path / "s/battle-3m/duce/seed-0")
    (row,) = mc.load_results(tmp_path / "s").summary(metric="return")
    assert (row.method, row.runs, row.finished, row.final.value) == ("duce", 2, 1, pytest.approx(3.0137, abs=1e-4))
    grown = [*RUN.split()[1:], "--steps", "320", "--lr", "0.001", "0.01", "--seeds", "0"]
    main(["sweep", *grown, "--methods", "duce", "--out", str(tmp_path / "s"), "--dry-run"])
    assert capsys.readouterr().out.splitlines()[0].endswith(f"lr=0.001 seed 0: {tmp_path}/s/battle-3m/duce/seed-0")


@pytest.mark.parametrize(
    "command", ["train {} --resume --out {}/battle-3m/boost/seed-0", "sweep {} --seeds 0 --out {}"]
)
def test_a_run_keeps_the_defaults_that_it_began_with(tmp_path, command):
    shutil.copytree(HERE / "1/boost", tmp_path / "s")
    main([*command.format(RUN.removeprefix("train "), tmp_path / "s").split(), "--steps", "320"])
    folder = tmp_path / "s/battle-3m/boost/seed-0"
    config = json.loads((folder / "config.json").read_text())
    assert [config[name] for name in ("optimizer", "averaging", "buffer_size", "patience")] == ["adam", 0, 5000, 2000]
    assert [row["step"] for row in results(folder)[0]] == ["0", "80", "160", "240", "320"]
