"""Guidance on a team environment."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from marlcurr.core.errors import IllegalActionError
from marlcurr.core.policy import Actor, Policy
from marlcurr.core.seeding import derive_seed
from marlcurr.core.team import MAX_COPIES, Step, TeamEnv
from marlcurr.core.wrapper import TeamWrapper
from marlcurr.curricula.jump_start.wrapper import ROLE, TRIAL_EPISODES, JumpStartWrapper
from marlcurr.data.evaluation import Scores, play_episodes
from marlcurr.priors.random_play import RandomPlay

_CATCH_UP_EPISODES = 64  # a lucky score to catch up with would hold the learner to the prior for long


class TeamJumpStart(JumpStartWrapper, TeamWrapper, wraps=TeamEnv):
    """`JumpStartWrapper` on a team environment. `Step.guided` and `Step.action` show what the prior did."""

    def _attach(self) -> None:
        TeamWrapper.__init__(self, self.env)
        self.prior.actor(self.env, ROLE)  # refuses a prior that does not fit
        self._actor: Actor | None = None
        self._trial_env: TeamEnv | None = None
        self._next_review = 0  # until the first, whose step the schedule has
        self._prior_scores: dict[int, dict[str, float | None]] = {}  # by the number of episodes
        self._steps_left = np.zeros((self.num_envs, self.spec.n_agents), np.int64)  # of each agent's guidance
        self._returns: dict[int, float] = {}  # so far, in each copy whose episode is a guided one

    def reset(self, seed: int | None = None) -> Step:
        self._prepare(seed)
        self._returns.clear()
        return self._show(self.env.reset(seed))

    def step(self, actions: ArrayLike) -> Step:
        actions = self._as_actions(actions)
        self.reclaim()
        last = self._latest()
        if not self.guiding:
            self._steps_left[:] = 0
            self._returns.clear()
        if not self._steps_left.any():
            return self._show(self.env.step(actions))
        due = self._steps_left > 0
        guided = due & last.active
        advice = self._advise(last, due.max(1))
        try:
            step = self.env.step(np.where(guided[..., None] if self.spec.continuous else guided, advice, actions))
        except IllegalActionError as error:
            raise error.blame(ROLE) if guided[error.copy, self.spec.agents.index(error.agent)] else error from None
        step.guided |= guided & ~step.first[:, None]
        self._steps_left -= due
        return self._show(step)

    def review(self, policy: Policy, steps: int) -> None:
        """Every `review_steps` of the schedule, report the greedy return of this policy, alone or after the prior."""
        self.env.review(policy, steps)
        self.schedule.reported = True
        if steps < (self._next_review or self.schedule.review_steps) or self.schedule.finished or not self.guiding:
            return
        self._next_review = (steps // self.schedule.review_steps + 1) * self.schedule.review_steps
        if self.schedule.best is None:
            self._measure_prior()
        play = play_episodes if self.schedule.catch_up else self._play_combined
        scores = play(policy, self._trial(), TRIAL_EPISODES, int(self._coin.integers(2**63)))
        self.schedule.report(scores.mean_return)

    def metrics(self) -> dict[str, float | None]:
        return self.env.metrics() | {"horizon": self.horizon}

    def assess(self, policy: Policy, stage: TeamEnv, episodes: int, seed: int) -> dict[str, float | None]:
        """The scores of the prior alone and, while the horizon is above 0, of the prior and this policy combined."""
        columns = self.env.assess(policy, stage, episodes, seed)
        if self.prior.max_copies < MAX_COPIES:  # it cannot be copied, and may be in the middle of an episode
            return columns
        alone = self.score_prior(stage, episodes)
        both = self._play_combined(policy, stage, episodes, seed).summary() if self.horizon else dict.fromkeys(alone)
        scores = {"prior": alone, "combined": both}
        return columns | {f"{who}_{name}": value for who, row in scores.items() for name, value in row.items()}

    def score_prior(self, stage: TeamEnv, episodes: int) -> dict[str, float | None]:
        """The prior's own return and win rate. They are measured once, on `stage`."""
        if episodes not in self._prior_scores:
            seed = derive_seed(self._seed or 0, "the prior's score")
            self._prior_scores[episodes] = play_episodes(self.prior, stage, episodes, seed, ROLE).summary()
        return self._prior_scores[episodes]

    def settings(self) -> dict[str, Any]:
        return self.env.settings() | self.guide_settings()

    def state_dict(self) -> dict[str, Any]:
        episodes = {"steps_left": self._steps_left.tolist(), "returns": [list(item) for item in self._returns.items()]}
        return super().state_dict() | episodes | {"env": self.env.state_dict(), "next_review": self._next_review}

    def load_state_dict(self, state: dict[str, Any], watch: Any = None) -> None:
        super().load_state_dict(state)
        self._steps_left, self._returns = np.array(state["steps_left"], np.int64), dict(state["returns"])
        self._next_review, self._actor = state["next_review"], None

        def remind_prior(step: Step, copies: np.ndarray) -> None:
            self._advise(step, copies & self._steps_left.any(1))
            if watch is not None:
                watch(step, copies)

        self.env.load_state_dict(state["env"], remind_prior)
        self._follow()

    def reclaim(self) -> None:
        self.env.reclaim()
        if self.env.last is not self.last:
            self._follow()

    def close(self) -> None:
        if self._trial_env is not None:
            self._trial_env.close()
        self.env.close()

    def _follow(self) -> None:
        """Go on from where the environment's episodes were played again to. Any that did not repeat are over."""
        self.last = self.env.last
        if self.last is not None:
            self._steps_left[self.last.done] = 0

    def _advise(self, step: Step, wanted: np.ndarray) -> np.ndarray:
        self._actor = self._actor or self.prior.actor(self.env, ROLE)
        return self._actor(step, wanted)

    def _show(self, step: Step) -> Step:
        """Keep the guided episodes' books, and toss for each new episode."""
        if self._returns:
            rewards, done = step.reward.tolist(), step.done.tolist()
            for index in list(self._returns):
                self._returns[index] += rewards[index]
                if done[index]:
                    self.schedule.observe(self._returns.pop(index))
                    self._steps_left[index] = 0
        if self.num_envs == 1 and not self._steps_left.any():
            self._actor = None  # which frees a prior that cannot be copied for trials and evaluations
        for index in step.first.nonzero()[0].tolist():
            self._steps_left[index] = horizons = self._toss(self.spec.n_agents)
            self._returns.pop(index, None)
            if any(horizons):
                self._returns[index] = 0.0
        self.last = step
        return step

    def _play_combined(self, policy: Policy, stage: TeamEnv, episodes: int, seed: int) -> Scores:
        """Every episode is guided, at today's horizon, and none counts towards the schedule."""
        trial = TeamJumpStart(stage, self.prior, p_guide=1, schedule=copy.deepcopy(self.schedule))
        trial.schedule.patience, trial.schedule.reported = None, True
        return play_episodes(policy, trial, episodes, seed)

    def _trial(self) -> TeamEnv:
        self._trial_env = self._trial_env or self.env.spawn(min(TRIAL_EPISODES, self.prior.max_copies))
        return self._trial_env

    def _measure_prior(self, seed: int | None = None, options: dict | None = None) -> None:
        # The trial has an environment to itself, so it can have the same seed however early `horizon` is read.
        episodes = _CATCH_UP_EPISODES if self.schedule.catch_up else TRIAL_EPISODES
        trial = self._trial(), episodes, derive_seed(self._seed or 0, ROLE)
        scores = play_episodes(self.prior, *trial, ROLE)
        self.schedule.calibrate(scores.lengths.mean(), scores.mean_return)
        if self.schedule.catch_up:
            self.schedule.compare_with_chance(play_episodes(RandomPlay(trial[2]), *trial).returns)
