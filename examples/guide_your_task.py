"""A PettingZoo environment of your own, a rule that plays it poorly, and a team that learns to beat the rule.

It takes about 16 CPU seconds. With seeds 0, 1 and 2, the guided team wins 95%, 100% and 96%, the unguided one 0%, and
the rule 74%.
"""

import numpy as np
import tyro
from gymnasium import spaces
from pettingzoo import ParallelEnv

import marlcurr as mc

SIDE, LIMIT = 9, 10
MOVES = [(x, y) for x in (0, 1, -1) for y in (0, 1, -1)]
SETTINGS = {"recurrent": False, "gamma": 0.8, "epsilon_steps": 5000}  # for short episodes with nothing to remember
SETTINGS |= {"batch_size": 32, "round_episodes": 2, "target_episodes": 50}  # small and frequent updates


class Docking(ParallelEnv):
    """Four robots on a grid win if each is on its own dock at the same moment. Nothing else is rewarded."""

    def __init__(self):
        self.metadata = {"name": "docking"}
        self.possible_agents = [f"robot_{index}" for index in range(4)]
        self.generator = np.random.default_rng()

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (2,))  # the direction of its dock, along x and y

    def action_space(self, agent):
        return spaces.Discrete(len(MOVES))

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.generator = np.random.default_rng(seed)
        self.agents, self.time = self.possible_agents[:], 0
        self.places, self.docks = self.generator.integers(SIDE, size=(2, 4, 2))
        return self.observe(), {agent: {} for agent in self.agents}

    def step(self, actions):
        self.time += 1
        self.places = np.clip(self.places + [MOVES[actions[agent]] for agent in self.agents], 0, SIDE - 1)
        won = bool((self.places == self.docks).all())
        late = not won and self.time == LIMIT
        results = [dict.fromkeys(self.agents, value) for value in (float(won), won, late, {"won": won})]
        if won or late:
            self.agents = []
        return self.observe(), *results

    def observe(self):
        return dict(zip(self.possible_agents, np.sign(self.docks - self.places).astype(np.float32), strict=True))


def rule(observations, infos):
    """Walk along x, and then along y. Diagonal moves would be quicker."""
    return {agent: MOVES.index((x, 0) if x else (0, y)) for agent, (x, y) in observations.items()}


def main(steps: int = 40_000, seed: int = 0) -> None:
    env = mc.make_vec_env(Docking)
    alone = mc.QMIX(env, seed=seed, **SETTINGS).learn(steps)

    fading = mc.DecayingRegularizer(mc.losses.scaled_cfcql, steps=steps // 4)
    guided = mc.QMIX(mc.JumpStartWrapper(env, rule), regularizer=fading, seed=seed, **SETTINGS).learn(steps)

    for name, policy in {"rule": rule, "unguided": alone.policy, "guided": guided.policy}.items():
        print(f"{name}: {mc.evaluate(policy, env, episodes=1000, seed=1).win_rate:.0%} wins")


if __name__ == "__main__":
    tyro.cli(main)
