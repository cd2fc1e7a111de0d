import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

import marlcurr as mc

ROOT = Path(__file__).parents[1]


def test_every_public_name_exists():
    assert all(getattr(mc, name) for name in mc.__all__)
    assert set(mc.__all__) <= set(dir(mc))


def test_docstring_examples():
    assert doctest.testmod(mc.losses.regularizer) == (0, 2)


@pytest.mark.parametrize(
    ("name", "last_line"),
    [("guide_a_battle", r"learner: \d+% wins"), ("own_learner", r"return: -\d+"), ("with_tianshou", r"return: -\d+")],
)
def test_examples(name, last_line):
    command = [sys.executable, ROOT / "examples" / f"{name}.py", "--steps", "600"]
    assert re.match(last_line, subprocess.check_output(command, text=True).splitlines()[-1])


def test_an_own_learner_needs_five_lines():
    lines = (ROOT / "examples/own_learner.py").read_text().splitlines()
    assert sum(line.endswith("# marlcurr") for line in lines) == 5
