"""The plan: each arm's identity and folder, after checking that it can be built."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rl import chance, provenance, sources, state
from rl.build import build_agent, build_task, close
from rl.config.inputs import read_inputs
from rl.config.labels import is_task_key
from rl.config.tree import Config, flatten
from rl.errors import InputError, cause
from rl.jit import compilable
from rl.store import files
from rl.store.agents import pack_agent
from rl.store.arms import Study, folder_name
from rl.training.run import step_seconds

if TYPE_CHECKING:  # workers import this module, and need no Hydra
    from rl.config.sweep import Choice

RUN_SECONDS = 0.005  # what any run costs beside its steps


@dataclass
class Arm:
    """All that a worker needs to make one of this arm's runs."""

    config: Config
    inputs: dict[str, str]
    key: str
    version: str
    folder: Path
    code: sources.Code
    libraries: dict[str, str]
    seconds: float  # a rough guess for one run
    built_in: bool  # only our own compiled code runs
    extra: dict[str, Any] = field(default_factory=dict)  # for the record
    diff: str = ""

    def path(self, seed: int) -> Path:
        return self.folder / f"seed_{seed}"

    def record(self, seed: int) -> files.Record:
        homes = {
            str(path.parents[name.count(".") + (path.stem == "__init__")])
            for name, path in self.code.files.items()
            if not sources.is_ours(name)
        }
        return {
            "format": files.FORMAT,
            "study": self.folder.parent.name,
            "arm": self.key,
            "version": self.version,
            "config": {**self.config, "seed": seed},
            "inputs": {key: sources.digest(text) for key, text in self.inputs.items()},
            "libraries": self.libraries,
            "sources": self.code.digests,
            "import_paths": sorted(homes),
            **self.extra,
        }

    def record_failure(self, seed: int, reason: str) -> None:
        """For a run that could not say so itself. Its logs and checkpoint stay."""
        run = self.path(seed)
        run.mkdir(parents=True, exist_ok=True)
        if lock := files.claim(run):
            if files.read_record(run).get("status") not in files.DONE:
                outcome = {"status": "failed", "time": time.time(), "error": reason}
                files.write_json(run / files.RECORD, self.record(seed) | outcome)
            lock.close()


@dataclass
class Entry:
    arm: Arm
    choice: Choice
    seeds: list[int]
    notes: dict[str, Any] = field(default_factory=dict)  # kept beside the arm's runs

    def missing(self) -> list[int]:
        records = ((seed, files.read_record(self.arm.path(seed))) for seed in self.seeds)
        return [seed for seed, record in records if record.get("status") not in files.DONE]


def make_plan(
    choices: Sequence[Choice], study: Study, config_dirs: Sequence[Path], winners: bool = False
) -> list[Entry]:
    """Equal arms become one entry. Writes nothing.

    A tuned arm is known by its other keys, so that a new winner supersedes the old one.
    """
    trace = cache(sources.trace)
    entries: dict[str, Entry] = {}
    for choice in choices:
        config = choice.config
        inputs = read_inputs(config, config_dirs)
        with chance.aside(0):
            modules, seconds, built_in = _try_out(config, inputs)
        code = trace(frozenset(modules))
        libraries = provenance.versions(code.libraries)
        flat = flatten(config)
        fixed = {k: v for k, v in flat.items() if not (winners and choice.tunes(k))}
        key = _digest(fixed, 10)
        version = _digest([code.digests, libraries, inputs, fixed != flat and flat], 8)
        name = folder_name(config, choice.changed, key, version)
        folder = study.versions[key].get(version, study.path / name)
        arm = Arm(config, inputs, key, version, folder, code, libraries, seconds, built_in)
        entry = entries.setdefault(key, Entry(arm, choice, []))
        entry.seeds = list(dict.fromkeys(entry.seeds + choice.seeds))
        if choice.name and not entry.notes:
            task = _digest({k: v for k, v in flat.items() if is_task_key(k)}, 10)
            entry.notes = {"name": choice.name, "order": choice.order, "task": task}
    return list(entries.values())


def _digest(value: Any, length: int) -> str:
    return sources.digest(json.dumps(value, sort_keys=True))[:length]


def _try_out(config: Config, inputs: dict[str, str]) -> tuple[set[str], float, bool]:
    """Build the pair once. Gives the modules that it uses, a run's time, and if it is built in."""
    pair = f"{config['agent']['name']} on {config['env']['name']}"
    try:
        task, rng = build_task(config, inputs), np.random.default_rng(0)
        env, agent = task.make(rng), build_agent(config, inputs, task.spec, rng)
        close(env)
        if hasattr(agent, "state_dict"):
            pack_agent(state.learned(agent))
    except InputError as error:
        raise InputError(f"{pair}: {error}") from None
    except Exception as error:
        raise InputError(f"{pair}: {cause(error)}") from error
    modules = {"rl.training.run", *state.modules(env), *state.modules(agent), *_targets(config)}
    if "__main__" in modules:
        raise InputError(f"{pair}: move its classes into a module, so that workers can import them")
    if task.mdp:
        modules.add("rl.exact.metrics")
    steps = config["steps"] or config["episodes"] * task.max_steps
    ours = all(sources.is_ours(name) for name in _targets(config))
    seconds = RUN_SECONDS + steps * step_seconds(env, agent)
    return modules, seconds, ours and compilable(env) and compilable(agent)


def _targets(node: Any) -> Iterator[str]:
    """The modules that the `_target_`s name."""
    if isinstance(node, dict) and "_target_" in node:
        yield from sources.modules_in(node["_target_"])
    if isinstance(node, dict | list):
        for inner in node.values() if isinstance(node, dict) else node:
            yield from _targets(inner)
