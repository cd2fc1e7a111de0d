"""How long the prior plays, and the gate that shortens it."""

import copy
import math
import statistics
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from marlcurr.core.errors import InputError, check_integer, check_number

_WINDOW = 3  # scores in the moving mean
_RETURNS_PER_SCORE = 32
_ERRORS = 2  # by which a prior must beat random play
_LATER = {"review_steps": 10_000, "catch_up": False}  # `settings` omits these defaults, as the earliest checkpoints do
_PROGRESS = ("first_horizon", "stage", "best", "chance", "reported", "_scores", "_returns", "_episodes")


class GuideSchedule:
    """DUCE's stages: at stage k of m the prior plays the first round(h₀(1 − k/m)) steps of a guided episode.

    Each score passes the gate, and so advances one stage, if the mean of the latest three is within
    `(1 − threshold)·|best|` of the best such mean so far. The best starts as the prior's own return.

    A sequence for `stages` or `random` splits the team into that many equal groups, in the order of its agents.
    The paper's G1 is `random=(False, True)`, and its G2 is `stages=(10, 20)`.

    Args:
        horizon: h₀. With `None`, the first wrapper to use the schedule measures the prior's mean episode length.
        stages: m.
        threshold: β, from 0 to 1.
        patience: The horizon reaches 0 within this many guided episodes: a stage that has had its share ends even
            if the gate stays shut. `None` waits for ever, as the paper does.
        random: Instead of following the stages, draw one of their horizons for each episode, for ever.
        review_steps: The steps between two scores, if one of the library's learners is training.
        catch_up: Scores are of the learner alone, and `best` stays the prior's own return. So guidance lasts until the
            learner has caught up with the prior, and no lucky score can shut the gate. A team environment also
            measures random play, for `compare_with_chance`.

    Attributes:
        stage: k, the number of stages passed.
        best: The best moving mean of the scores.
        chance: Random play's return, if it is known.
        reported: Whether someone calls `report`. Until then, every 32 guided training returns make one score.
    """

    def __init__(
        self,
        horizon: int | None = None,
        *,
        stages: int | Sequence[int] = 10,
        threshold: float = 0.95,
        patience: int | None = 10_000,
        random: bool | Sequence[bool] = False,
        review_steps: int = 10_000,
        catch_up: bool = False,
    ) -> None:
        counts, randoms = np.atleast_1d(stages).tolist(), np.atleast_1d(random).astype(bool).tolist()
        for count in counts or [stages]:
            check_integer("stages", count, 1)
        for name, value, low in (("horizon", horizon, 0), ("patience", patience, max(counts))):
            if value is not None:
                check_integer(name, value, low)
        check_integer("review_steps", review_steps, 1)
        check_number("threshold", threshold, 0, 1)
        if 1 not in (len(counts), len(randoms)) and len(counts) != len(randoms):
            raise InputError(f"stages has {len(counts)} groups of agents, but random has {len(randoms)}")
        size = max(len(counts), len(randoms))
        self.groups: list[tuple[int, bool]] = list(zip(counts * size, randoms * size, strict=False))[:size]
        self.threshold, self.patience, self.review_steps = threshold, patience, review_steps
        self.catch_up = bool(catch_up)
        self.first_horizon = self._given_horizon = None if horizon is None else int(horizon)
        self.stage, self.reported = 0, False
        self.best: float | None = None
        self.chance: float | None = None
        self._scores: list[float] = []
        self._returns: list[float] = []
        self._episodes = 0
        self._last_stage = max((count for count, is_random in self.groups if not is_random), default=0)

    @property
    def horizon(self) -> int | None:
        """The most steps that the prior plays now, or `None` until h₀ has been measured."""
        if self.first_horizon is None:
            return None
        return max(self._horizon_at(0 if is_random else self.stage, count) for count, is_random in self.groups)

    @property
    def finished(self) -> bool:
        """Whether no stage is left to pass."""
        return self.stage >= self._last_stage

    def remaining(self, progress: float = 0.0) -> float:
        """The share of the stages still to pass, whatever the `progress`.

        As a `DecayingRegularizer`'s schedule, it makes the loss fade as fast as the learner catches up with the prior.
        """
        return 1 - self.stage / self._last_stage if self._last_stage else 1.0

    def calibrate(self, mean_length: float, mean_return: float) -> None:
        """Take in the prior's own results: they set h₀ unless it was given, and the first best score."""
        check_number("the prior's return", float(mean_return))
        if self.first_horizon is None:
            self.first_horizon = round(mean_length)
        if self.best is None:
            self.best = float(mean_return)

    def compare_with_chance(self, returns: np.ndarray) -> None:
        """Take in random play's returns, over as many episodes as the prior was measured on.

        `threshold` becomes the share of the way from their mean to the prior's return. A prior that is not ahead by two
        standard errors has nothing to teach, and all its stages end at once.
        """
        self.chance = float(returns.mean())
        check_number("random play's return", self.chance)
        # The error is the one that a random prior would have. So where chance never scores, any score counts.
        error = returns.std() * math.sqrt(2 / len(returns))
        if self.best is not None and self.best < self.chance + _ERRORS * error and not self.finished:
            self.stage = self._last_stage
            warnings.warn(
                f"the prior is not used: its return of {self.best:.3g} is not clearly above random play's "
                f"{self.chance:.3g}. Without catch_up, any prior guides",
                stacklevel=2,
            )

    def report(self, score: float) -> None:
        """Test the gate on the greedy return of prior and learner combined, or with `catch_up` of the learner alone.

        From now on only reports count.
        """
        check_number("score", float(score))
        if not self.reported:
            self.reported, self._scores = True, []
        self._test_gate(float(score))

    def draw(self, generator: np.random.Generator) -> list[int]:
        """The horizon of each group of agents for one guided episode, which counts against the patience."""
        horizons = [
            self._horizon_at(int(generator.integers(count + 1)) if is_random else self.stage, count)
            for count, is_random in self.groups
        ]
        self._episodes += 1
        if not self.finished and self.patience is not None and self._episodes >= self.patience // self._last_stage:
            self._advance()
        return horizons

    def observe(self, guided_return: float) -> None:
        """Take in the return of a guided training episode, the prior's part included."""
        check_number("a guided episode's return", float(guided_return))
        if not (self.reported or self.finished):
            self._returns.append(float(guided_return))
            if len(self._returns) == _RETURNS_PER_SCORE:
                score, self._returns = statistics.fmean(self._returns), []
                self._test_gate(score)

    def settings(self) -> dict[str, Any]:
        """What must not change when a run is resumed."""
        stages, random = map(list, zip(*self.groups, strict=True))
        limits = {"horizon": self._given_horizon, "threshold": self.threshold, "patience": self.patience}
        reviews = {name: getattr(self, name) for name, usual in _LATER.items() if getattr(self, name) != usual}
        return limits | reviews | {"stages": stages, "random": random}

    def state_dict(self) -> dict[str, Any]:
        """The progress so far, as plain Python values."""
        return {name.lstrip("_"): copy.copy(getattr(self, name)) for name in _PROGRESS}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The reverse of `state_dict`."""
        state = {"chance": None} | state  # which the earliest checkpoints lack
        for name in _PROGRESS:
            setattr(self, name, copy.copy(state[name.lstrip("_")]))

    def _horizon_at(self, stage: int, count: int) -> int:
        return round((self.first_horizon or 0) * max(count - stage, 0) / count)

    def _test_gate(self, score: float) -> None:
        self._scores = [*self._scores, score][-_WINDOW:]
        mean = statistics.fmean(self._scores)
        if self.best is None or (mean > self.best and not self.catch_up):
            self.best = mean
        if not self.finished and mean >= self.best - (1 - self.threshold) * abs(self.best - (self.chance or 0)):
            self._advance()

    def _advance(self) -> None:
        self.stage, self._episodes, self._returns = self.stage + 1, 0, []
