"""Priors made as the DUCE paper's are: offline CFCQL on 5,000 episodes of a half-trained team.

python -m benchmarks.medium_priors [--maps MAP ...]

5m_vs_6m also gets the paper's other kinds: medium-replay, feed-forward and expert.
"""

from pathlib import Path

import tyro

import marlcurr as mc
from benchmarks.speed.tasks import method

WINS = {"5m_vs_6m": 0.1, "6h_vs_8z": 0.2, "MMM2": 0.17, "corridor": 0.15, "protoss_5_vs_5": 0.2, "zerg_5_vs_5": 0.25}
"""Training stops at the first evaluation that reaches this. The paper's priors win 17% to 35%."""
EXPERT_WINS = 0.8
TEAM = {"gamma": 0.95, "buffer_size": 500, "recency": 1.0, "epsilon_steps": 20_000}
OFFLINE = {"entities": True, "optimizer": "soap", "averaging": 0.05, "offline_updates": 500}
OFFLINE_BY_MAP = {"6h_vs_8z": {"offline_alpha": 50, "offline_updates": 1500}}  # with the others', it wins 4%
SEED = 100


def trained(learner, wins):
    stage = learner.env.spawn(64)
    while mc.evaluate(learner.learn(2000).policy, stage, episodes=192, seed=SEED).win_rate < wins:
        pass
    return learner


def priors(name, out):
    """Each prior of a map, with its file's name."""
    env, offline = mc.make_vec_env(f"battle/{name}", 64), OFFLINE | OFFLINE_BY_MAP.get(name, {})
    team = trained(method(f"battle/{name}", "boost", seed=SEED, **TEAM), WINS[name])
    episodes = mc.collect(team.policy, env, episodes=5000, seed=SEED)
    episodes.save(out / f"{name}.h5")
    yield name, mc.learn_prior(episodes, env, seed=SEED, **offline)
    if name == "5m_vs_6m":
        yield f"{name}-replay", mc.learn_prior(mc.collect(team.replay, env), env, seed=SEED, **offline)
        flat = offline | {"entities": False, "recurrent": False}
        yield f"{name}-feed-forward", mc.learn_prior(episodes, env, seed=SEED, **flat)
        yield f"{name}-expert", trained(team, EXPERT_WINS).policy


def main(maps: tuple[str, ...] = tuple(WINS), out: Path = Path("runs/priors")):
    out.mkdir(parents=True, exist_ok=True)
    for name in maps:
        for file, prior in priors(name, out):
            prior.save(out / f"{file}.safetensors")
            score = mc.evaluate(prior, mc.make_vec_env(f"battle/{name}", 64), episodes=1000, seed=0)
            print(f"{file} wins {score.win_rate:.1%} in {score.lengths.mean():.0f} steps", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
