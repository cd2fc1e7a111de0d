"""Tiny environments and priors whose right answers are known."""

import os

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

import marlcurr as mc

SMALL = {"batch_size": 8, "hidden_size": 16, "round_episodes": 2, "target_episodes": 10}


class Clock(ParallelEnv):
    """Each agent sees the time, its index and the episode's random number, and earns 1 at every step.

    `leaves` and `joins` give the step after which an agent goes or comes. `log` holds each episode's actions.
    """

    def __init__(self, agents=3, length=5, *, terminate=False, leaves=None, joins=None, actions=None, sees=None):
        self.metadata, self.render_mode = {"name": "clock", "render_modes": []}, None
        self.possible_agents = [f"a{index}" for index in range(agents)]
        self.length, self.terminate, self.leaves, self.joins = length, terminate, leaves or {}, joins or {}
        self.action_spaces = {a: (actions or {}).get(a, spaces.Discrete(3)) for a in self.possible_agents}
        self.observation_spaces = dict.fromkeys(
            self.possible_agents, spaces.Box(-np.inf, np.inf, (3,)) if sees is None else sees
        )
        self.generator, self.log, self.agents = np.random.default_rng(), [], []

    def observation_space(self, agent):
        return self.observation_spaces[agent]

    def action_space(self, agent):
        return self.action_spaces[agent]

    def observe(self, agent):
        return np.array([self.t, self.possible_agents.index(agent), self.noise], np.float32)

    def reward(self, agent, actions):
        return 1.0

    def info(self, agent):
        return {}

    def reset(self, seed=None, options=None):
        self.generator = self.generator if seed is None else np.random.default_rng(seed)
        self.t, self.noise = 0, self.generator.random()
        self.agents = [agent for agent in self.possible_agents if agent not in self.joins]
        self.log.append([])
        return {a: self.observe(a) for a in self.agents}, {a: self.info(a) for a in self.agents}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        self.log[-1].append(dict(actions))
        self.t += 1
        shown = self.agents + [agent for agent, t in self.joins.items() if t == self.t]
        over = self.t >= self.length
        ended = {a: self.leaves.get(a) == self.t or (over and self.terminate) for a in shown}
        cut = {a: over and not ended[a] for a in shown}
        self.agents = [a for a in shown if not (ended[a] or cut[a])]
        shown = shown[::-1]  # dictionaries need not follow possible_agents
        rewards = {a: self.reward(a, actions) for a in shown}
        return {a: self.observe(a) for a in shown}, rewards, ended, cut, {a: self.info(a) for a in shown}


class Masked(Clock):
    """Action `t % 3` is illegal, and taking it raises. The mask is in the observation or in the info."""

    def __init__(self, where="observation", **options):
        parts = {"observation": spaces.Box(-np.inf, np.inf, (3,)), "action_mask": spaces.Box(0, 1, (3,), np.int8)}
        super().__init__(sees=spaces.Dict(parts) if where == "observation" else None, **options)
        self.where = where

    def mask(self):
        return (np.arange(3) != self.t % 3).astype(np.int8)

    def observe(self, agent):
        seen = super().observe(agent)
        return {"observation": seen, "action_mask": self.mask()} if self.where == "observation" else seen

    def info(self, agent):
        return {"action_mask": self.mask()} if self.where == "info" else {}

    def step(self, actions):
        assert all(self.mask()[action] for action in actions.values()), "an illegal action reached the environment"
        return super().step(actions)


class TwoStepGame(Clock):
    """The game of the QMIX paper. The optimum is 8, which a sum of values cannot tell from a safe 7."""

    def __init__(self):
        two = spaces.Discrete(2)
        super().__init__(2, 2, terminate=True, actions={"a0": two, "a1": two}, sees=spaces.Discrete(3))

    def observe(self, agent):
        return 0 if self.t == 0 else 1 + self.log[-1][0]["a0"]

    def reward(self, agent, actions):
        if self.t == 1:
            return 0.0
        return [[0.0, 1.0], [1.0, 8.0]][actions["a0"]][actions["a1"]] if self.log[-1][0]["a0"] else 7.0


class Recall(Clock):
    """The first observation is a cue, and the reward is for repeating it two steps later. The optimum is 1."""

    def __init__(self):
        super().__init__(2, 3, terminate=True)

    def observe(self, agent):
        return np.eye(3, dtype=np.float32)[int(3 * self.noise)] * (self.t == 0)

    def reward(self, agent, actions):
        return float(self.t == 3 and actions[agent] == int(3 * self.noise))


class Picture(Clock):
    """One third of an image is lit, and the reward is for naming it. The optimum is 1."""

    def __init__(self, shape=(90, 120, 3)):
        super().__init__(2, 1, terminate=True, sees=spaces.Box(0, 255, shape, np.uint8))
        self.shape = shape

    def observe(self, agent):
        image = np.zeros(self.shape, np.uint8)
        np.array_split(image, 3, axis=1)[int(3 * self.noise)][:] = 255
        return image

    def reward(self, agent, actions):
        return float(actions[agent] == int(3 * self.noise))


class Faulty(Clock):
    """Goes wrong at step 3."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def observe(self, agent):
        if self.t == 3 and agent == "a1":
            if self.fault == "die":
                os._exit(7)
            if self.fault == "raise":
                raise ZeroDivisionError("the physics broke")
            return {"nan": np.full(3, np.nan), "shape": np.zeros(4)}.get(self.fault, np.zeros(3))
        return super().observe(agent)

    def reward(self, agent, actions):
        return np.inf if (self.t, agent, self.fault) == (3, "a1", "reward") else 1.0


class Turns(AECEnv):
    """Agents take turns for `cycles` cycles and earn 1 for each. Those in `quit` finish together after 3 cycles."""

    def __init__(self, agents=4, cycles=6, quit=()):
        self.metadata, self.render_mode = {"name": "turns", "render_modes": []}, None
        self.possible_agents, self.cycles, self.quit = [f"a{index}" for index in range(agents)], cycles, quit
        self._observations, self._actions = spaces.Box(0, 100, (1,)), spaces.Discrete(3)

    def observation_space(self, agent):
        return self._observations

    def action_space(self, agent):
        return self._actions

    def observe(self, agent):
        return np.array([self.cycle], np.float32)

    def reset(self, seed=None, options=None):
        self.agents, self.cycle, self.log, self.agent_selection = self.possible_agents[:], 0, [], "a0"
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, 0)
        self.terminations, self.truncations = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        agent = self.agent_selection
        self.log.append((agent, action))
        if self.terminations[agent] or self.truncations[agent]:
            return self._was_dead_step(action)
        last = agent == self.agents[-1]
        self._cumulative_rewards[agent], self.cycle = 0, self.cycle + last
        self.rewards = dict.fromkeys(self.agents, float(last))
        self._accumulate_rewards()
        self.terminations = {a: a in self.quit and self.cycle == 3 for a in self.agents}
        self.truncations = dict.fromkeys(self.agents, self.cycle == self.cycles)
        following = self.agents if last else self.agents[self.agents.index(agent) + 1 :]
        self.agent_selection = next(a for a in following if not self.terminations[a])
        self._deads_step_first()


class Walk(gymnasium.Env):
    """A Gymnasium task of six steps that shows the time, and pays the action."""

    def __init__(self):
        self.observation_space, self.action_space = spaces.Box(0, 6, (1,)), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.t += 1
        return np.array([self.t], np.float32), float(action), False, self.t == 6, {}


def always(action):
    return lambda observations, infos: dict.fromkeys(observations, action)


def last_legal(observations, infos):
    """A prior for anything with masks. It takes the highest legal action."""
    masks = {
        a: seen["action_mask"] if isinstance(seen, dict) else infos[a]["action_mask"]
        for a, seen in observations.items()
    }
    return {agent: int(np.flatnonzero(mask)[-1]) for agent, mask in masks.items()}


class Counter:
    """A prior with a memory: it plays the number of its own moves in this episode, modulo 3."""

    def __init__(self):
        self.moves = self.resets = 0

    def reset(self):
        self.moves, self.resets = 0, self.resets + 1

    def __call__(self, observations, infos):
        self.moves += 1
        return dict.fromkeys(observations, (self.moves - 1) % 3)


class Episodes(mc.Callback, list):
    """Gathers a learner's episodes."""

    def on_episode(self, learner, episode):
        self.append(episode)


def random_actions(step, generator):
    return (generator.random(step.legal.shape) * step.legal).argmax(-1)


def weights(learner):
    return np.concatenate([parameter.detach().numpy().ravel() for parameter in learner.online.parameters()])
