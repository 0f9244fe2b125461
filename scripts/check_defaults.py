"""Prints how often the default settings reach the goal on generated maps, and their Taxi scores."""

import tempfile
from pathlib import Path

import pandas as pd

import rl
from scripts.maps import maze, room

TABULAR = "agent=q_learning,sarsa,expected_sarsa,double_q,sarsa_lambda,dyna_q"
SHARED = "seed=range(30)", "eval.every=1e12", "log.every=1e12"


def finals(out: str, *words: str) -> pd.DataFrame:
    runs = rl.run(*SHARED, *words, f"out={out}")
    scalars = rl.load_scalars(runs).query("tag == 'eval/return'")
    return runs.assign(final=runs.run.map(scalars.groupby("run").value.last()))


def main(folder: str) -> None:
    sizes = [(TABULAR, side, "0.01,100") for side in (5, 12, 20, 30)]
    for agents, side, rewards in [*sizes, ("agent=dqn", 5, "1"), ("agent=dqn", 8, "1")]:
        for kind, layout in ("room", room(side)), ("maze", maze(side, side)):
            path = Path(folder, f"{kind}{side}.txt")
            path.write_text(layout)
            words = "env=grid", f"env.map={path}", f"env.goal_reward={rewards}", "eval.episodes=3"
            runs = finals(folder, agents, *words)
            reached = runs.final > 0.999 * runs["env.goal_reward"]
            worst = reached.groupby([runs.agent, runs["env.goal_reward"]]).sum().min()
            print(f"{kind} of {side}×{side}, {agents}: at least {worst} of 30", flush=True)
    taxi = finals(folder, "env=gym", "env.id=Taxi-v4", f"{TABULAR},dqn,random", "eval.episodes=50")
    print(taxi.groupby("agent").final.agg(["mean", "min"]).round(2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
