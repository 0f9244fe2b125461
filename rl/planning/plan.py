"""The plan: each arm's identity and folder, after checking that it can be built."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from rl import chance, provenance, sources, state
from rl.build import Setup, build_agent, is_built_in
from rl.config.labels import is_task_key
from rl.config.tree import Config, flatten, targets
from rl.envs.findings import Findings
from rl.errors import InputError, cause
from rl.jit import compilable
from rl.planning.prepare import Preparer
from rl.planning.trial import check_obedience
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

    setup: Setup
    key: str
    version: str
    folder: Path
    code: sources.Code
    libraries: dict[str, str]
    seconds: float  # a rough guess for one run
    built_in: bool  # only our own compiled code runs
    extra: dict[str, Any] = field(default_factory=dict)  # for the record
    diff: str = ""

    @property
    def config(self) -> Config:
        return self.setup.config

    @property
    def inputs(self) -> dict[str, str]:
        return self.setup.inputs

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
            "trial": msgspec.to_builtins(self.setup.findings),
            "libraries": self.libraries,
            "sources": self.code.digests | _script_digest(self.setup),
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
    choices: Sequence[Choice], study: Study, preparer: Preparer, winners: bool = False
) -> list[Entry]:
    """Equal arms become one entry. Writes nothing.

    A tuned arm is known by its other keys, so that a new winner supersedes the old one.
    """
    trace = cache(sources.trace)
    entries: dict[str, Entry] = {}
    for choice in choices:
        config = choice.config
        try:
            setup = preparer.setup(config)
            with chance.aside(0):
                modules, seconds, built_in = _try_pair(setup, preparer)
        except Exception as error:
            reason = error if isinstance(error, InputError) else cause(error)
            pair = f"{config['agent']['name']} on {config['env']['name']}"
            raise InputError(f"{pair}: {reason}") from error
        code = trace(frozenset(modules))
        libraries = provenance.versions(code.libraries)
        flat = flatten(config)
        fixed = {k: v for k, v in flat.items() if not (winners and choice.tunes(k))}
        key = _digest(fixed | dict.fromkeys(choice.fitted, "auto"), 10)
        made_of = [code.digests | _script_digest(setup), libraries, setup.inputs]
        if setup.findings.repeatable:
            made_of += [flat, msgspec.to_builtins(setup.findings)]
        else:
            made_of.append({k: v for k, v in flat.items() if k not in fixed})
        version = _digest(made_of, 8)
        name = folder_name(config, choice.changed, key, version)
        folder = study.versions[key].get(version, study.path / name)
        if not setup.findings.repeatable:
            setup = _as_first_tried(setup, folder)
        arm = Arm(setup, key, version, folder, code, libraries, seconds, built_in)
        entry = entries.setdefault(key, Entry(arm, choice, []))
        entry.seeds = list(dict.fromkeys(entry.seeds + choice.seeds))
        if choice.name and not entry.notes:
            task = _digest({k: v for k, v in flat.items() if is_task_key(k)}, 10)
            entry.notes = {"name": choice.name, "order": choice.order, "task": task}
    return list(entries.values())


def _digest(value: Any, length: int) -> str:
    return sources.digest(json.dumps(value, sort_keys=True))[:length]


def _script_digest(setup: Setup) -> dict[str, str]:
    return {"__main__": setup.script.digest} if setup.script.digest else {}


def _as_first_tried(setup: Setup, folder: Path) -> Setup:
    """Each trial of a task that does not repeat finds other numbers. An arm keeps its first."""
    for run in folder.glob("seed_*"):
        if record := files.read_record(run):
            config = {key: value for key, value in record["config"].items() if key != "seed"}
            return replace(
                setup, config=config, findings=msgspec.convert(record["trial"], Findings)
            )
    return setup


def _try_pair(setup: Setup, preparer: Preparer) -> tuple[set[str], float, bool]:
    """Build the agent once. Gives the modules in use, a run's time, and if all is built in."""
    config, prepared = setup.config, preparer.task(setup.config)
    task = prepared.task
    if config["steps"] is None and not config["time_limit"] and not prepared.ends:
        raise InputError(
            "its episodes may never end with time_limit=false, and then neither would the run; "
            "give steps=N too"
        )
    agent = build_agent(setup, task.spec, np.random.default_rng(0))
    if hasattr(agent, "state_dict"):
        pack_agent(state.learned(agent))
    if task.spec.masked and not sources.is_ours(type(agent).__module__):
        check_obedience(setup)
    named = [name for target in targets(config) for name in sources.modules_in(target)]
    modules = {"rl.training.run", *task.modules, *state.modules(agent), *named}
    modules |= setup.script.modules
    if task.mdp:
        modules.add("rl.exact.metrics")
    steps = config["steps"] or config["episodes"] * task.horizon
    ours = is_built_in(config["env"]) and all(map(sources.is_ours, named))
    seconds = RUN_SECONDS + steps * step_seconds(task.env, agent)
    return modules, seconds, ours and compilable(agent)
