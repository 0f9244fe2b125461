"""Prints a Markdown table of tdlab beside its peers: `python -m scripts.bench [SECTION...]`."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

from scripts.bench.features import Twins, features
from scripts.bench.measure import CLIFF, ROOT, Cost, Row, best, command, peer, per_step, python
from scripts.bench.stored import loading, reports, scaling, tracking
from scripts.bench.waits import waits
from scripts.maps import room

HEADERS = {
    Row: ["work", "tdlab", "against", "its cost", "ratio", "goal"],
    Twins: ["work", "as a command", "in Python"],
}
TABULAR = ["sarsa", "expected_sarsa", "double_q", "sarsa_lambda", "dyna_q", "random"]
EVERY_STEP = "agent.learning_starts=0 agent.train_every=1 agent.target_every=128"
SMALL = f"{EVERY_STEP} agent.batch_size=32"
# The peers do not evaluate. Where evaluation would be a large share, ours does so only at the ends.
UNEVALUATED = "eval.every=1e9 eval.episodes=1"


def dqn() -> Iterator[Row]:
    sb3, work = peer("sb3_dqn CartPole-v1 64 32 4000 1", repeats=2), "DQN step, CartPole, 64×64"
    # The closest contest. The sides take turns, so that a slow spell does not fall on one alone.
    theirs: list[Cost] = []
    ours = per_step(
        f"env=cartpole {SMALL}", 400_000, lambda: theirs.append(_rejax(32, (16, 32), 160_000)), 8
    )
    yield Row(work, ours, "Stable-Baselines3", sb3, 55)
    for buffer, goal in (50_000, 5), (1000, None):  # rejax is slowed by a large buffer
        rejax = _rejax(buffer, (1, 8, 32), 32_000)
        yield Row(work, ours, f"rejax, buffer of {buffer:,}", rejax, goal)
    yield Row(work, ours, "rejax, buffer of 32", min(theirs), 2.5)
    call = f"rl.run(*'env=cartpole {SMALL} out=api'.split(), "
    whole = python(f"{call}'steps=400000')", f"{call}'steps=1')")
    yield Row(
        f"{work}, `rl.run`",
        whole._replace(seconds=whole.seconds / 400_000),
        "Stable-Baselines3",
        sb3,
    )
    gym = per_step(f"env=gym env.id=CartPole-v1 {SMALL} {UNEVALUATED}", 60_000)
    yield Row(f"{work}, Gymnasium's env", gym, "Stable-Baselines3", sb3, 20)
    shutil.copytree(ROOT / "scripts/bench/own", ".", dirs_exist_ok=True)
    shutil.copy(ROOT / "examples/mellowmax.py", ".")
    rmsprop = "agent.optimizer._target_=torch.optim.RMSprop"
    for name, words, steps, least in [
        (
            "a user's module with LayerNorm, RMSprop",
            f"agent.network=networks.normed {rmsprop}",
            300_000,
            30,
        ),
        ("Munchausen", "agent=munchausen", 300_000, 30),
        ("a user's target, mellowmax", "agent.td_target=mellowmax.Mellowmax", 300_000, 30),
        ("C51", "agent=c51", 200_000, 15),
        ("QR-DQN", "agent=qr_dqn", 200_000, 15),
        ("Rainbow", "agent=rainbow", 100_000, 8),
        (
            "a module that cannot be compiled",
            f"agent.network=networks.gated {UNEVALUATED}",
            15_000,
            1.5,
        ),
    ]:
        cost = per_step(f"env=cartpole {SMALL} {words}", steps)
        yield Row(f"{work}, {name}", cost, "Stable-Baselines3", sb3, least)
    wide = f"env=cartpole {EVERY_STEP} agent.hidden=[256,256] agent.batch_size=64 {UNEVALUATED}"
    sb3 = peer("sb3_dqn CartPole-v1 256 64 3000 1", repeats=2)
    yield Row("DQN step, 256×256, batch 64", per_step(wide, 10_000), "Stable-Baselines3", sb3, 4)


def _rejax(buffer: int, widths: tuple[int, ...], steps: int) -> Cost:
    """At the best of these numbers of vmapped seeds."""
    return min(peer(f"rejax_dqn {buffer} {seeds} {steps // seeds}") for seeds in widths)


def minatar() -> Iterator[Row]:
    ours = per_step(f"env=minatar agent.learning_starts=0 {UNEVALUATED}", 30_000)
    sb3 = peer("sb3_minatar", repeats=2)
    yield Row("DQN step, Breakout", ours, "Stable-Baselines3", sb3, 6)
    ours = per_step(f"-m env=minatar agent.learning_starts=0 {UNEVALUATED} seed=0,1", 15_000)
    ours = ours._replace(seconds=ours.seconds / 2)
    yield Row("DQN step, Breakout, in a sweep's worker", ours, "Stable-Baselines3", sb3)
    ours = per_step(f"env=minatar agent=pqn {UNEVALUATED}", 100 * 4096)
    yield Row("PQN step, Breakout", ours, "JAX scan", peer("jax_pqn", repeats=2), 5)


def tiles() -> Iterator[Row]:
    ours, name = per_step("env=mountain_car agent=sarsa_lambda", 10**7), "a NumPy loop on Gymnasium"
    yield Row("tiled SARSA(λ) step, MountainCar", ours, name, peer("numpy_tiles", repeats=3), 30)


def tabular() -> Iterator[Row]:
    ours = per_step("env=cliff agent=q_learning", 10**8)
    yield Row(
        "Q-learning step, cliff", ours, "JAX scan, 1000 seeds", peer("jax_cliff", repeats=2), 2
    )
    for agent in TABULAR:
        yield Row(f"`{agent}` step, cliff", per_step(f"env=cliff agent={agent}", 10**8))
    large = f"env=grid env.map={_open_maze(300)} agent=q_learning {UNEVALUATED}"
    yield Row("Q-learning step, 300×300 maze", per_step(large, 5 * 10**7))
    gym = per_step(f"env=gym env.id=CliffWalking-v1 agent=q_learning {UNEVALUATED}", 200_000)
    make = "gymnasium.make('CliffWalking-v1', disable_env_checker=True)"
    setup = f"import gymnasium; env = {make}; env.reset()"
    bare = python("for _ in range(200_000): env.step(0)", setup).seconds / 200_000
    yield Row("Q-learning step, Gymnasium's cliff", gym, "the env's step alone", Cost(bare, 0))


def short() -> Iterator[Row]:
    words = f"run -m agent=dqn,sarsa seed=0,1,2 steps=10000 {EVERY_STEP}"
    sb3 = peer("sb3_dqn Maze-v0 64 32 10000 3", whole=True)
    name, work = "Stable-Baselines3, 3 DQN runs", "`agent=dqn,sarsa seed=0,1,2`, whole process"
    yield Row(work, best(words), name, sb3, 10)
    words, name = "env=cliff agent=q_learning seed=0,1,2", "a NumPy loop on Gymnasium"
    yield Row(
        "3 cliff seeds, whole process",
        best(f"run -m {words}"),
        name,
        peer("numpy_cliff", whole=True, repeats=3),
    )
    call = f"rl.run(*'{words}'.split(), "
    ours = python(f"{call}'out=second')", f"{call}'out=first')")
    yield Row("3 cliff seeds, `rl.run`", ours, name, peer("numpy_cliff", repeats=3))


def sweeps() -> Iterator[Row]:
    one, hydra = (peer(f"empty_hydra -m +seed=range({n})", 2, whole=True) for n in (1, 200))
    scaled = hydra._replace(seconds=one.seconds + (hydra.seconds - one.seconds) * 1999 / 199)
    name = "stock Hydra, 2000 empty jobs"
    ours = best(f"{CLIFF} seed=range(1000)", 2)
    yield Row("2000 cliff runs, two cores", ours, name, scaled, 20)
    again = best(f"{CLIFF} seed=range(1000)", 2, keep=True)
    yield Row("the same when all are done", again, "the first time", ours, 2)
    grid = ",".join(str(n / 200) for n in range(1, 201))
    ours_grid = best(f"run -m env=cliff agent=q_learning episodes=500 agent.lr={grid}", 2)
    yield Row("a grid of 200 learning rates", ours_grid, "stock Hydra, 200 empty jobs", hydra, 5)
    eleven = ours._replace(seconds=11 * ours.seconds)
    yield Row(
        "20,000 cliff runs", command(f"{CLIFF} seed=range(10000)", 2), "11 × 2000 runs", eleven, 1
    )


def workers() -> Iterator[Row]:
    command("run env=cartpole steps=1")
    words = "run -m env=cartpole seed=range(30)"
    turns = [[command(f"{words} workers={n}", 2) for n in (1, 2)] for _ in range(3)]
    # Means, because a best would favour one worker, which needs only one core to have a fast spell.
    one, two = (Cost(*map(mean, zip(*side))) for side in zip(*turns))
    yield Row("30 CartPole seeds, two workers", two, "one worker", one, 1.8)


def solver() -> Iterator[Row]:
    for side in 10, 300:
        words, name = f"env=grid env.map={_open_maze(side)}", "sparse value iteration"
        whole = peer(f"scipy_solver {side}", whole=True, repeats=2)
        yield Row(f"solve {side}×{side}, whole process", best(f"solve {words}"), name, whole)
        ours = python(f"rl.solve(*'{words}'.split())", "rl.solve('env=maze')")
        yield Row(
            f"solve {side}×{side}, `rl.solve`", ours, name, peer(f"scipy_solver {side}", repeats=2)
        )


def _open_maze(side: int) -> str:
    Path(f"{side}.txt").write_text(room(side))
    return f"{side}.txt"


def _cell(cost: Cost) -> str:
    scale, unit = next(
        u for u in [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "ns")] if cost.seconds >= u[0]
    )
    memory = f", {cost.megabytes:.0f} MB" * bool(cost.megabytes)
    return f"{cost.seconds / (scale or 1e-9):.3g} {unit}{memory}"


def _cells(row: Row | Twins) -> list[str]:
    if isinstance(row, Twins):
        return [row.work, _cell(row.as_command), _cell(row.in_python)]
    if row.theirs is None:
        return [row.work, _cell(row.ours), "", "", "", ""]
    ratio = row.theirs.seconds / row.ours.seconds
    verdict = f"{row.goal}×{', missed' * (ratio < row.goal)}" if row.goal else ""
    return [row.work, _cell(row.ours), row.peer, _cell(row.theirs), f"{ratio:.3g}×", verdict]


def main() -> None:
    every: list[Any] = [dqn, minatar, tiles, tabular, waits, short, sweeps, workers, solver]
    every += [reports, scaling, loading, tracking]
    sections = {section.__name__: section for section in [*every, features]}
    missed, shown = False, None
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in sys.argv[1:] or sections:
            for row in sections[name]():
                if type(row) is not shown:
                    header = HEADERS[shown := type(row)]
                    print(f"\n| {' | '.join(header)} |\n{'| --- ' * len(header)}|")
                print(line := f"| {' | '.join(_cells(row))} |", flush=True)
                missed |= ", missed |" in line
    sys.exit(missed)


main()
