"""The features that no peer has, each as a command and in Python, on a small and a large input."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from scripts.bench.measure import Cost, command, discard, python
from scripts.maps import maze


class Twins(NamedTuple):
    work: str
    as_command: Cost
    in_python: Cost


def _twins(work: str, words: str, call: str, reset: str = "") -> Twins:
    """The command from its start, and the call once it has been made before.

    `reset` is a folder that they write, which each timing starts without.
    """
    clear = f"import os; os.rename({reset!r}, f'discarded_{{time.time_ns()}}')" if reset else ""
    in_python, as_command = python(call, f"{call}\n{clear}", 2), []
    for _ in range(2):
        discard(reset or "nothing")
        as_command.append(command(words, 2, keep=True))
    return Twins(work, min(as_command), in_python)


def _run(work: str, words: str, reset: str = "new") -> Twins:
    words += " out=new" * (reset == "new")
    return _twins(work, f"run -m {words}", f"rl.run(*{shlex.split(words)})", reset)


def features() -> Iterator[Twins]:
    for side in 11, 201:
        Path("maze.txt").write_text(maze(side, seed=7))
        words = "env=grid", "env.map=maze.txt"
        yield _twins(
            f"solve a {side}×{side} maze", f"solve {shlex.join(words)}", f"rl.solve{words}"
        )
    for seeds in 1, 30:
        taxi = f"env=gym env.id=Taxi-v4 agent=q_learning steps=20000 seed=range({seeds})"
        yield _run(f"train on Gymnasium's Taxi, with masks: {seeds} × 20,000 steps", taxi)
    for seeds in 3, 300:
        runs, windy = (
            f"{2 * seeds} runs",
            f"env=windy agent=sarsa agent.lr=0.3,0.6 seed=range({seeds})",
        )
        command(f"run -m study=first {windy}", 2)
        yield _twins(f"list {runs}", "runs ls", "rl.list_runs()")
        pair = "agent.lr=0.3", "agent.lr=0.6"
        yield _twins(f"diff two arms of {runs}", f"runs diff {shlex.join(pair)}", f"rl.diff{pair}")
        yield _twins(f"label {runs}", "runs label study=first --note x", "rl.label(note='x')")
        yield _twins(f"report on {runs}", "analyze", "rl.report()", "reports")
        changed = "eval --set env.slip=0.1 --name slippery"
        yield _twins(
            f"score {runs} on a changed task",
            changed,
            "rl.evaluate(set='env.slip=0.1', name='slippery')",
        )
        yield _run(f"copy {runs} to another study", f"study=again {windy}", "runs/again")
        start = f"env=windy agent=sarsa seed=range({seeds}) 'init_from=study=first agent.lr=0.3'"
        yield _run(f"start {seeds} runs from stored agents", f"study=on {start}", "runs/on")
    for seeds, points in (3, 100), (100, 10_000):
        rows = (f"a,cartpole,{n},{i},{i % 500}" for n in range(seeds) for i in range(1, points + 1))
        Path("log.csv").write_text("\n".join(["agent,task,seed,step,value", *rows]))
        yield _twins(
            f"import a CSV file of {seeds * points:,} rows",
            "import log.csv study=theirs out=new --tag value=eval/return",
            "rl.import_runs('log.csv', 'study=theirs', 'out=new', tags={'value': 'eval/return'})",
            "new",
        )
