"""Guidance on a Gymnasium environment."""

from typing import Any

import gymnasium

from marlcurr.core.functions import Player
from marlcurr.curricula.jump_start.stepwise import StepwiseJumpStart, with_note

_AGENT = "the agent"


class GymnasiumJumpStart(StepwiseJumpStart, gymnasium.Wrapper, wraps=gymnasium.Env):
    """`JumpStartWrapper` on a `gymnasium.Env`. The prior is `prior(observation, info) -> action`."""

    def _attach(self) -> None:
        gymnasium.Wrapper.__init__(self, self.env)
        super()._attach()

    @property
    def spec(self) -> None:  # type: ignore[override]
        """None, since Gymnasium could not make this wrapper again without its prior."""

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict[str, Any]]:
        self._reset(seed, options)
        return self._observation, {**self._info, **self._handover_info(_AGENT)}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if not self._showing:
            return self._move(action)
        guided = bool(self._due([_AGENT]))
        action = self._advice() if guided else action
        observation, reward, terminated, truncated, info = self._move(action)
        return observation, reward, terminated, truncated, with_note(info, guided, action)

    def _team(self) -> list[Any]:
        return [_AGENT]

    def _reset_env(self, seed: int | None, options: dict | None) -> None:
        self._observation, self._info = self.env.reset(seed=seed, options=options)

    def _prior_moves(self) -> None:
        self._move(self._advice())

    def _advice(self) -> Any:
        return self._advise({_AGENT: self._observation}, {_AGENT: self._info})[_AGENT]

    def _ask(self, player: Player, observations: dict[Any, Any], infos: dict[Any, Any]) -> Any:
        return {_AGENT: player(observations[_AGENT], infos[_AGENT])}

    def _space_of(self, agent: Any) -> Any:
        return self.env.action_space

    def _move(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        outcome = self._observation, reward, terminated, truncated, self._info = self.env.step(action)
        self._passed(float(reward), over=terminated or truncated)
        return outcome
