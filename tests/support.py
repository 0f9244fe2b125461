import json
import shlex
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import rl
from rl import api
from rl.build import build_agent, build_task
from rl.core import EPISODE
from rl.runner import job
from rl.training.run import Training

ROOT = Path(__file__).parent.parent
CUSTOM, EXAMPLES = ROOT / "tests/custom", ROOT / "examples"
TABULAR = ["q_learning", "sarsa", "expected_sarsa", "double_q", "sarsa_lambda", "dyna_q"]
TDLAB = [sys.executable, "-c", "from rl.cli import main; main()"]


def quick_first(n, cases):
    """The cases after the first n are left to `make test-slow`."""
    whole = [case if isinstance(case, tuple) else (case,) for case in cases]
    return [pytest.param(*x, marks=[pytest.mark.slow] * (i >= n)) for i, x in enumerate(whole)]


def run(words, config_dir=CUSTOM):
    return rl.run(*shlex.split(words), config_dir=config_dir)


def choices(words):
    return api.request_from(shlex.split(words), [CUSTOM]).choices


def start(words, seed=0, compile=True, examples=False):
    """A run in memory, not yet trained."""
    request = api.request_from(shlex.split(words), [CUSTOM] + [EXAMPLES] * examples)
    setup = request.tasks.setup(request.choices[0].config)
    if compile:
        return Training(setup, seed)
    agent = build_agent(setup, build_task(setup, seed).spec, np.random.default_rng(seed))
    return SimpleNamespace(agent=agent, config=setup.config)


def finish(training):
    training.points = []
    while not training.done:
        if point := training.advance(lambda: None):
            training.points.append(point)
        training.take_episodes()
    return training


def train(words, seed=0):
    return finish(start(f"eval.every=1e9 {words}", seed))


def tdlab(words, status=0, **options):
    done = subprocess.run(TDLAB + shlex.split(words), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def launch(words, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(TDLAB + shlex.split(words), **quiet, **options)


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def results(out):
    """Every byte that must not depend on how the runs came about."""
    found = {}
    for record in sorted(Path(out).rglob("run.json")):
        folder = record.parent
        data = [(folder / name).read_bytes() for name in ("scalars.jsonl", "episodes.bin")]
        data += [path.read_bytes() for path in folder.glob("agent.npz")]
        found[folder.parts[-2:]] = json.loads(record.read_text())["status"], data
    assert found
    return found


def stamps(out="runs"):
    return {path: path.stat().st_mtime_ns for path in Path(out).rglob("run.json")}


def stop_after(words, step, monkeypatch):
    """Run in this process, and stop as Ctrl-C would at the first slice's end from this step on."""
    train = job._train

    def stopping(training, writer, control, *rest):
        def poll():
            if training.step >= step:
                control.stop = True
                raise job.Stopped

        control.poll = poll
        return train(training, writer, control, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(job, "_train", stopping)
        try:
            run(words)
        except KeyboardInterrupt:
            return
    raise AssertionError("the run ended first")


def gym(id, wrappers="", **kwargs):
    """The words for one of the tasks in brought.py."""
    options = " ".join(f"env.kwargs.{key}={value}" for key, value in kwargs.items())
    return f"env=gym env.id=brought:{id} 'env.wrappers=[{wrappers}]' {options}"


def final(runs, tag="eval/return"):
    """Each run's last value of a tag."""
    values = rl.load_scalars(runs).query("tag == @tag").groupby("run").value.last()
    return values[runs.run].tolist()


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def store(arm, curves, env="toy", length=10, config=None, by_episode=False, facts=None):
    """Made-up runs: each is its evaluations, or a status."""
    for seed, curve in enumerate(curves):
        folder = Path(f"runs/s/{env}-{arm}-v/seed_{seed}")
        folder.mkdir(parents=True)
        status, values = (
            (curve, [0]) if isinstance(curve, str) else ("finished", np.atleast_1d(curve).tolist())
        )
        n = length * (seed + 1) if by_episode else length
        points = [{"step": n * i, "episode": i, "eval/return": x} for i, x in enumerate(values)]
        (folder / "scalars.jsonl").write_text("".join(json.dumps(point) + "\n" for point in points))
        np.array([(values[-1], n, 0)] * 100, EPISODE).tofile(folder / "episodes.bin")
        budget = {
            "steps": None if by_episode else 10 * length,
            "episodes": 100 if by_episode else None,
        }
        agent = {"name": arm, **(config or {})}
        whole = {
            "seed": seed,
            "env": {"name": env, "gamma": 1},
            "agent": agent,
            "preset": None,
            **budget,
        }
        record = {
            "format": 2,
            "study": "s",
            "arm": f"{env}-{arm}",
            "version": "v",
            "config": whole,
            "inputs": {},
        }
        record |= {
            "status": status,
            "time": 0,
            "task": {"threshold": 5} | (facts or {}),
            "sources": {},
            "libraries": {},
        }
        (folder / "run.json").write_text(json.dumps(record))
