"""Makes each of a command's tasks ready, once: its files, its trial and its defaults."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from rl import chance
from rl.agents.tiles import has_a_row_for_each
from rl.build import GYM, Setup, build_task, built_in_task, is_built_in, source_builder
from rl.config.inputs import read_inputs
from rl.config.tree import Config, targets
from rl.core import Transition
from rl.envs.findings import Findings
from rl.envs.task import Task
from rl.errors import InputError, cause
from rl.origin import provenance, sources
from rl.origin.script import Script, gather
from rl.planning import defaults, trial, twins
from rl.planning.starts import Finder
from rl.planning.unused import unused
from rl.store.names import to_stored


@dataclass
class Prepared:
    task: Task  # closed: only for what it says of itself
    findings: Findings
    survey: defaults.Survey | None  # None on a built-in continuous task
    seen_to_end: bool  # with no time limit to end it
    steps: Sequence[Transition] = ()  # of the trial
    read: set[Path] = field(default_factory=set)  # the files that it opened, or its config names

    @property
    def ends(self) -> bool:
        mdp = self.task.mdp
        return mdp.always_can_end or bool(self.findings.own_limit) if mdp else self.seen_to_end


class Preparer:
    def __init__(self, config_dirs: Sequence[Path]) -> None:
        self.dirs = config_dirs
        self.remote = False  # whether the runs go to a cluster
        self.finder, self.trace = Finder(), cache(sources.trace)
        self.git_state = cache(provenance.git_state)
        self._tasks: dict[str, Prepared | InputError] = {}
        self._scripts: dict[tuple[str, ...], Script] = {}

    def setup(self, config: Config) -> Setup:
        return Setup(config, self.inputs(config), self.script(config), self.task(config).findings)

    def task(self, config: Config) -> Prepared:
        """`config` needs only its `env`."""
        endless = not config.get("time_limit", True) and config["steps"] is None
        key = json.dumps(
            [to_stored(env := config["env"]) | {"gamma": None}, endless], sort_keys=True
        )
        if key not in self._tasks:
            try:
                alone = {"env": dict(env)}
                inputs = self.inputs(alone)
                with sources.watch(env | {"gamma": None}) as read:
                    prepared = _prepare(Setup(alone, inputs, self.script(alone)), endless)
                if not is_built_in(env):  # native code opens files unseen
                    own = {k: x for k, x in env.items() if f"env.{k}" not in inputs and k != "name"}
                    prepared.read = read | set(_paths(own))
                self._tasks[key] = prepared
            except InputError as error:
                self._tasks[key] = error
        if isinstance(found := self._tasks[key], InputError):
            raise found
        return found

    def defaults(self, env: Config, steps: int | None) -> Config:
        """Sections as in a task's `tuned`. A task that fails its trial is refused by the plan."""
        if (twin := twins.of(env)) and not env["wrappers"]:
            return twins.settings(twin, None)
        try:
            survey, spec = (prepared := self.task({"env": env})).survey, prepared.task.spec
            width = 0 if spec.sizes or has_a_row_for_each(spec, 8) else spec.width
        except InputError:
            survey, width = None, 0
        if twin:
            return twins.settings(twin, survey)
        return defaults.fitted(survey, width, env["gamma"], steps, is_built_in(env))

    def implied(self, config: Config) -> Config:
        agent, gamma = config["agent"], config["env"]["gamma"]
        open_ = [end for end in ("v_min", "v_max") if agent.get(end, 0) is None]
        if agent.get("head") != "categorical" or not open_:
            return {}
        try:
            prepared = self.task(config)
        except InputError:
            return {}
        from rl.planning import returns  # with the solver, which is slow to import

        task = prepared.task
        if task.mdp:
            ends = returns.of_table(task.mdp, gamma, task.horizon)
        else:
            ends = returns.of_play(prepared.steps or trial.play_built_in(task), gamma, task.horizon)
        found = {f"agent.{end}": x for end, x in zip(("v_min", "v_max"), ends) if end in open_}
        guessed = len(open_) == 2 and not task.mdp and not is_built_in(config["env"])
        return found | ({"agent.grow_support": True} if guessed else {})

    def unused(self, config: Config) -> dict[str, str]:
        try:
            return unused(config, self.task(config).task)
        except InputError:
            return {}

    def inputs(self, config: Config) -> dict[str, str]:
        return read_inputs(config, self.dirs)

    def script(self, config: Config) -> Script:
        env = config["env"]
        names = [name for name in targets(config) if name.startswith("__main__.")]
        # Workers know an id only if they can import what registers it.
        id = env["id"] if env["_target_"] == GYM and not env.get("register") else None
        key = (*names, *([id] if id and ":" not in id else []))
        if key not in self._scripts:
            objects = {name: sources.load(name) for name in names}
            if key[-1:] == (id,):
                from rl.envs.gym import look_up

                objects[str(id)] = look_up(id)
            self._scripts[key] = gather(objects)
        return self._scripts[key]


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, str):
        yield Path(os.path.expanduser(value)).absolute()  # noqa: PTH111  Path's raises
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _paths(inner)


def _prepare(setup: Setup, needs_end: bool) -> Prepared:
    node = setup.config["env"]
    if is_built_in(node):
        ours = built_in_task(setup, trial.SEED)
        survey = defaults.survey_table(ours.mdp) if ours.mdp else None
        return Prepared(ours, Findings(), survey, seen_to_end=True)
    with chance.aside(trial.SEED):
        twin = twins.of(node)
        try:
            findings, steps, ends = trial.try_out(setup, needs_end and not twin)
            if twin and not node["wrappers"]:
                findings = structs.replace(
                    findings, ranges=twins.ranges(twin), ranges_by_seed=False
                )
            with closing(build_task(replace(setup, findings=findings), trial.SEED)) as task:
                pass
        except (Exception, SystemExit) as error:
            raise _explained(error, setup) from error
    if task.mdp:
        return Prepared(task, findings, defaults.survey_table(task.mdp), ends)
    survey = defaults.survey_play(task.spec, steps, task.horizon)
    return Prepared(task, findings, survey, ends or bool(twin), steps)


def _explained(error: BaseException, setup: Setup) -> InputError:
    """A task of the wrong form fails in many obscure ways, so that is asked first."""
    try:
        source = source_builder(setup)(np.random.default_rng(0))
        wrong = source.wrong_form()
        source.env.close()
    except Exception, SystemExit:
        wrong = None
    return InputError(wrong or (str(error) if isinstance(error, InputError) else cause(error)))
