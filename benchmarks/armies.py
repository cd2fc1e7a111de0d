"""EvoCurr's 12 final battles: attack-move, the tree as it starts, the embedded pair, and its solver with no curriculum.

python -m benchmarks.armies [--tasks flat-tvp ...] [--seeds 0 1 2] [--rounds 6] [--battles 300] [--out FILE]

Each run is appended to FILE, and a run that is already there is not repeated.
"""

import json
import time
from pathlib import Path

import numpy as np
import tyro

from marlcurr.core.seeding import derive_seed
from marlcurr.curricula.evocurr.battles import make_space
from marlcurr.curricula.evocurr.battles.script import write_script
from marlcurr.curricula.evocurr.battles.tactics import starting_tactics
from marlcurr.curricula.evocurr.tasks import Solution
from marlcurr.envs.army.lineup import army_names
from marlcurr.envs.names import ARMY_PREFIX
from marlcurr.experiments.evolution.run import evolve

TASKS = tuple(name.removeprefix(ARMY_PREFIX) for name in army_names() if "-" in name)
METHODS = ("attack-move", "unsearched", "pair", "direct")
GAMES = {"attack-move": 10, "unsearched": 20, "pair": 100, "direct": 100}  # for each seed


def run(task, method, seed, rounds, battles, energy):
    space, row, start = make_space(ARMY_PREFIX + task, energy=energy), {}, time.process_time()
    if method in ("pair", "direct"):
        options = {"rounds": rounds, "use_all_rounds": True, "solver_options": {"battles": battles}, "seed": seed}
        found = evolve(space, direct=method == "direct", **options)
        solved = [past.number for past in found.history if past.final and past.accepted]
        solution, row = found.solution, {"accepted_in": min(solved, default=None), "script": found.solution.text}
    else:
        solution = space.starter if method == "attack-move" else Solution.script(write_script(starting_tactics()))
    row["seconds"] = time.process_time() - start
    outcome = space.score(space.final, solution, games=GAMES[method], seed=derive_seed(seed, "the table"))
    assert outcome.error is None, outcome.error
    return row | {"win_rate": outcome.win_rate, "score": outcome.score}


def cell(rows):
    """The mean win rate, its lowest of any seed, and the mean combat score."""
    if not rows:
        return ""
    wins = [100 * row["win_rate"] for row in rows]
    lowest = f" ({min(wins):.0f})" if "script" in rows[0] and len(rows) > 1 else ""
    return f"{np.mean(wins):.0f}%{lowest}, {np.mean([row['score'] for row in rows]):.2f}"


def main(
    tasks: tuple[str, ...] = TASKS,
    methods: tuple[str, ...] = METHODS,
    seeds: tuple[int, ...] = (0, 1, 2),
    rounds: int = 6,
    battles: int = 300,
    energy: float = 0,
    out: Path = Path("armies.jsonl"),
):
    budget = {"rounds": rounds, "battles": battles, "energy": energy}

    def recorded(**wanted):
        rows = map(json.loads, out.read_text().splitlines()) if out.exists() else ()
        return [row for row in rows if (wanted | budget).items() <= row.items() and row["seed"] in seeds]

    for key in ({"task": t, "method": m, "seed": s} for s in seeds for t in tasks for m in methods):
        if not recorded(**key):
            row = key | budget | run(**key, **budget)
            with out.open("a") as file:
                print(json.dumps(row), file=file)
    print(f"| Task | {' | '.join(methods)} |\n|{'---|' * (1 + len(methods))}")
    for task in tasks:
        print(f"| `{task}` | {' | '.join(cell(recorded(task=task, method=method)) for method in methods)} |")
    everything = {method: [row for task in tasks for row in recorded(task=task, method=method)] for method in methods}
    print(f"| All | {' | '.join(map(cell, everything.values()))} |")
    for method in set(methods) & {"pair", "direct"}:
        rows = everything[method]
        accepted = [row["accepted_in"] for row in rows if row["accepted_in"]]
        print(
            f"{method}: {np.mean([row['seconds'] for row in rows]):.0f} CPU seconds a run; the final task was accepted "
            f"in {len(accepted)} of {len(rows)} runs, in round {np.median(accepted or [np.nan]):g} at the median"
        )


if __name__ == "__main__":
    tyro.cli(main)
