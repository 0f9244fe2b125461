"""Times child processes on chosen cores, in a scratch folder."""

import io
import os
import shlex
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PEERS = os.environ.get("PEERS_PYTHON", str(ROOT / ".venv-peers/bin/python"))
RELEASE = "822894a"  # 0.1.0
CLIFF = "run -m env=cliff agent=q_learning,sarsa episodes=500"
SIX = "run -m agent=dqn,sarsa seed=0,1,2"  # the README's command
CORES = sorted(os.sched_getaffinity(0))


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process


class Row(NamedTuple):
    work: str
    ours: Cost
    peer: str = ""
    theirs: Cost | None = None
    goal: float | None = None


def execute(command: list[str], cores: int = 1, **variables: str) -> tuple[Cost, str]:
    unusual = "OPENBLAS_", "PYTHONDONTWRITEBYTECODE"
    env = {k: v for k, v in os.environ.items() if not k.startswith(unusual)} | variables
    with Path("output").open("w+") as output, Path("errors").open("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(
            command,
            stdout=output,
            stderr=errors,
            env=env | {"MPLBACKEND": "agg"},
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[-cores:]),
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
        cost = Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)
    if child.returncode:
        sys.exit(f"{shlex.join(command)} failed:\n{Path('errors').read_text()}")
    return cost, Path("output").read_text()


def discard(folder: str) -> None:
    """Moves it aside. On ext4 without a journal, deleting would slow the making of new files."""
    if Path(folder).exists():
        Path(folder).rename(f"discarded_{time.time_ns()}")


def command(words: str, cores: int = 1, keep: bool = False, **variables: str) -> Cost:
    """A whole `tdlab` process, into an empty store unless `keep`."""
    if not keep:
        discard("runs")
        os.sync()
    tdlab = str(Path(sys.executable).with_name("tdlab"))
    return execute([tdlab, *shlex.split(words)], cores, **variables)[0]


def in_release() -> dict[str, str]:
    """The variables under which a command runs the first release, which is unpacked from git."""
    if not (home := Path("release").absolute()).exists():
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(home, filter="data")
    return {"PYTHONPATH": str(home)}


def best(words: str, cores: int = 1, keep: bool = False, repeats: int = 3) -> Cost:
    """Other work on the machine only ever adds time, and so does a first compilation."""
    return min(command(words, cores, keep) for _ in range(repeats))


def per_step(
    words: str, steps: int, between: Callable[[], object] | None = None, turns: int = 2
) -> Cost:
    """Through the command, less the start-up that a run of one step takes.

    Each of the two is its own best time. The best difference would reward a slow start-up.
    """
    pairs = []
    for _ in range(turns):
        pairs.append([command(f"run {words} steps={n}") for n in (1, steps)])
        if between:
            between()
    start_up, whole = map(min, zip(*pairs))
    return Cost((whole.seconds - start_up.seconds) / steps, whole.megabytes)


def python(statement: str, setup: str = "", cores: int = 1, **variables: str) -> Cost:
    """A statement in a Python session that has already run `setup`."""
    clock = "time.perf_counter()"
    script = f"import rl, time\n{setup}\nt = {clock}\n{statement}\nprint({clock} - t)"
    cost, output = execute([sys.executable, "-c", script], cores, **variables)
    return Cost(float(output.split()[-1]), cost.megabytes)


def peer(words: str, cores: int = 1, whole: bool = False, repeats: int = 1) -> Cost:
    """The time that a peer's script prints, or that of its whole process."""
    name, *arguments = shlex.split(words)
    script = str(ROOT / f"scripts/bench/peers/{name}.py")
    tries = [execute([PEERS, script, *arguments], cores) for _ in range(repeats)]
    return min(
        cost if whole else Cost(float(text.split()[-1]), cost.megabytes) for cost, text in tries
    )
