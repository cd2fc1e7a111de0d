"""Jump-starting: a prior plays the beginning of some episodes, and less of them as the learner improves."""

from marlcurr.curricula.jump_start import aec, gym, parallel, team  # noqa: F401  (each registers its kind)
from marlcurr.curricula.jump_start.schedule import GuideSchedule
from marlcurr.curricula.jump_start.stepwise import GuidedHistory
from marlcurr.curricula.jump_start.wrapper import JumpStartWrapper

__all__ = ["GuideSchedule", "GuidedHistory", "JumpStartWrapper"]
