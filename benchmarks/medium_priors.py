"""Priors made as the DUCE paper's are: offline CFCQL on 5,000 episodes of a half-trained team.

python -m benchmarks.medium_priors [--maps MAP ...]
"""

from pathlib import Path

import tyro

import marlcurr as mc
from marlcurr.experiments.methods import configure

WINS = {"5m_vs_6m": 0.1, "6h_vs_8z": 0.2, "MMM2": 0.17, "corridor": 0.25, "protoss_5_vs_5": 0.2, "zerg_5_vs_5": 0.25}
"""Training stops at the first evaluation that reaches this. The paper's priors win 17% to 35%."""
OFFLINE = {"entities": True, "optimizer": "soap", "averaging": 0.05, "offline_updates": 500}
OFFLINE_BY_MAP = {"6h_vs_8z": {"offline_alpha": 50, "offline_updates": 1500}}  # with the others', it wins 4%
SEED = 100


def half_trained(name):
    config = configure(f"battle/{name}", method="boost", seed=SEED)
    recipe = config.family.build(config, config.family.make_env(config))
    learner = recipe.learner(**recipe.arguments)
    stage = learner.env.spawn(64)
    while mc.evaluate(learner.learn(2000).policy, stage, episodes=192, seed=SEED).win_rate < WINS[name]:
        pass
    return learner.policy


def main(maps: tuple[str, ...] = tuple(WINS), out: Path = Path("runs/priors")):
    out.mkdir(parents=True, exist_ok=True)
    for name in maps:
        env = mc.make_vec_env(f"battle/{name}", 64)
        episodes = mc.collect(team := half_trained(name), env, episodes=5000, seed=SEED)
        episodes.save(out / f"{name}.h5")
        prior = mc.learn_prior(episodes, env, seed=SEED, **OFFLINE | OFFLINE_BY_MAP.get(name, {}))
        prior.save(out / f"{name}.safetensors")
        for who, policy in (("the team", team), ("the prior", prior)):
            score = mc.evaluate(policy, env, episodes=1000, seed=0)
            print(f"{name}, {who}: wins {score.win_rate:.1%} in {score.lengths.mean():.0f} steps", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
