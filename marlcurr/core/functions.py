"""Users' functions as policies."""

import copy
import gc
import types
import weakref
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from marlcurr.core.errors import InputError
from marlcurr.core.policy import Actor, ArrayPolicy, Policy
from marlcurr.core.spaces import action_for, checked_action, find_mask
from marlcurr.core.team import Step, TeamEnv

PolicyFunction = Callable[[Any, Any], Any]
"""`function(observations, infos) -> actions` on PettingZoo's dictionaries, with an optional `reset()`."""

_PLAYING: "weakref.WeakValueDictionary[int, Player]" = weakref.WeakValueDictionary()


class Player:
    """A function that has one episode at a time to itself.

    A function with `reset()` has a memory, which two episodes at once would scramble. So the first player gets
    the user's own object, and any others that exist at the same time get deep copies of it.
    """

    def __init__(self, function: PolicyFunction, role: str) -> None:
        self._role, self._function = role, function
        if isinstance(function, ArrayPolicy):
            self._function = copy.copy(function)
        elif hasattr(function, "reset") and _PLAYING.setdefault(id(function), self) is not self:
            self._function = self._duplicate(function)

    def reset(self) -> None:
        """Start an episode."""
        if hasattr(self._function, "reset"):
            self._guarded(self._function.reset)

    def __call__(self, observations: Any, infos: Any) -> Any:
        return self._guarded(self._function, observations, infos)

    def _guarded(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            raise InputError(f"{self._role} raised {type(error).__name__}: {error}") from error

    def _duplicate(self, function: PolicyFunction) -> PolicyFunction:
        if isinstance(function, types.FunctionType):
            raise InputError(
                f"{self._role} has reset(), so each of the episodes under way needs its own copy, and a plain "
                "function cannot be copied; make it an object with __call__ and reset"
            )
        return self._guarded(copy.deepcopy, function, _environments_in(function))


class FunctionPolicy(Policy):
    """A user's function as a policy. It is called once for each copy, on that copy's dictionaries."""

    def __init__(self, function: PolicyFunction) -> None:
        self.function = function
        if isinstance(function, types.FunctionType) and hasattr(function, "reset"):
            self.max_copies = 1

    def identity(self) -> str:
        return "a function"

    def actor(self, env: TeamEnv, role: str = "the policy") -> Actor:
        players = [Player(self.function, role) for _ in range(env.num_envs)]

        def act(step: Step, wanted: np.ndarray) -> np.ndarray:
            actions = np.zeros_like(step.action)
            for index in wanted.nonzero()[0].tolist():
                if step.first[index]:
                    players[index].reset()
                observations, infos = env.dictionaries(index)
                chosen = players[index](observations, infos)
                for slot in step.active[index].nonzero()[0].tolist():
                    spaces = env.spec.spaces[slot]
                    agent, mask = spaces.agent, find_mask(observations.get(spaces.agent), infos.get(spaces.agent))
                    action = checked_action(agent, spaces.action_space, action_for(agent, chosen, role), mask, role)
                    spaces.write_action(action, actions[index], slot)
            return actions

        return act


def _environments_in(function: object) -> dict[int, object]:
    """The environments that an object refers to, by id. Its copies must watch the live ones, not clones."""
    found: dict[int, object] = {}
    seen, waiting = set(), [function]
    while waiting:
        part = waiting.pop()
        if isinstance(part, ParallelEnv | AECEnv | gymnasium.Env | TeamEnv):
            found[id(part)] = part
        elif id(part) not in seen and not isinstance(part, type | types.ModuleType | types.FunctionType):
            seen.add(id(part))
            waiting += gc.get_referents(part)
    return found


def as_policy(policy: Policy | PolicyFunction) -> Policy:
    """`policy` itself, or a function made into one."""
    if isinstance(policy, Policy):
        return policy
    if not callable(policy):
        raise InputError(
            f"expected a policy or a function of (observations, infos), got {policy!r}; "
            "load_prior() turns a rule's name or a path into a policy"
        )
    return FunctionPolicy(policy)
