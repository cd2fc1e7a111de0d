"""Guidance on a PettingZoo AEC environment."""

from typing import Any

from pettingzoo import AECEnv
from pettingzoo.utils import BaseWrapper

from marlcurr.curricula.jump_start.stepwise import StepwiseJumpStart, with_note
from marlcurr.envs.zoo.dictionaries import mean_reward, still_playing
from marlcurr.envs.zoo.turns import dismiss_finished


class AECJumpStart(StepwiseJumpStart, BaseWrapper, wraps=AECEnv):
    """`JumpStartWrapper` on an `AECEnv`. The prior is asked for one agent at a time.

    The horizon counts cycles: one ends when an agent that has acted in it is to act again.
    """

    def _attach(self) -> None:
        super()._attach()
        self._notes: dict[Any, dict[str, Any]] = {}
        self._earned: dict[Any, float] = {}  # what `last()` pays an agent that has not acted since the hand-over
        self._at_handover = False

    @property
    def infos(self) -> dict[Any, dict[str, Any]]:
        return {agent: {**info, **self._notes.get(agent, {})} for agent, info in self.env.infos.items()}

    @property
    def rewards(self) -> dict[Any, float]:
        return dict.fromkeys(self.env.rewards, 0.0) if self._at_handover else self.env.rewards

    @property
    def _cumulative_rewards(self) -> dict[Any, float]:
        return self.env._cumulative_rewards | self._earned

    def reset(self, seed: int | None = None, options: dict | None = None) -> None:
        self._reset(seed, options)
        self._notes = {agent: self._handover_info(agent) for agent in self.env.agents}
        self._at_handover = self._clock > 0
        self._earned = dict.fromkeys(self.env.agents, 0.0) if self._at_handover else {}

    def step(self, action: Any) -> None:
        env, agent = self.env, self.env.agent_selection
        self._notes.pop(agent, None)
        if env.terminations[agent] or env.truncations[agent]:
            env.step(action)
        else:
            guided = self._showing and bool(self._due([agent]))
            action = self._advice() if guided else action
            self._move(action)
            if self._showing:
                noted = with_note(env.infos.get(agent, {}), guided, action)
                self._notes[agent] = {"guided": noted["guided"], "action": noted["action"]}
        self._close_cycle()
        self._at_handover = False
        if self._earned:
            self._earned = {
                other: total + env.rewards[other]
                for other, total in self._earned.items()
                if other != agent and other in env.rewards
            }

    def _reset_env(self, seed: int | None, options: dict | None) -> None:
        self.env.reset(seed=seed, options=options)
        self._acted: set[Any] = set()
        self._over = not self.env.agents

    def _prior_moves(self) -> None:
        self._move(self._advice())
        dismiss_finished(self.env)
        self._close_cycle()

    def _advice(self) -> Any:
        agent = self.env.agent_selection
        return self._advise({agent: self.env.observe(agent)}, {agent: self.env.infos[agent]})[agent]

    def _move(self, action: Any) -> None:
        env = self.env
        self._acted.add(env.agent_selection)
        env.step(action)
        over = not still_playing(env, env.terminations, env.truncations)
        self._passed(mean_reward(env.rewards, env.agents), over, ticks=over)

    def _close_cycle(self) -> None:
        if self._over:
            return
        env, agent = self.env, self.env.agent_selection
        if agent in self._acted and not (env.terminations[agent] or env.truncations[agent]):
            self._acted.clear()
            self._passed(0.0, over=False)
