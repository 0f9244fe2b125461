"""Makes each of a command's tasks ready, once: its files, its trial and its defaults."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from msgspec import structs

from rl import chance, script
from rl.build import GYM, Setup, build_task, is_built_in, source_builder
from rl.config.inputs import read_inputs
from rl.config.tree import Config, targets
from rl.envs.findings import Findings
from rl.envs.task import Task
from rl.errors import InputError, cause
from rl.planning import defaults, trial, twins
from rl.sources import load


@dataclass
class Prepared:
    task: Task  # closed: only for what it says of itself
    findings: Findings
    survey: defaults.Survey | None  # None on a built-in continuous task
    seen_to_end: bool  # with no time limit to end it

    @property
    def ends(self) -> bool:
        mdp = self.task.mdp
        return mdp.always_can_end or bool(self.findings.own_limit) if mdp else self.seen_to_end


class Preparer:
    def __init__(self, config_dirs: Sequence[Path]) -> None:
        self.dirs = config_dirs
        self._tasks: dict[str, Prepared | InputError] = {}
        self._scripts: dict[tuple[str, ...], script.Script] = {}

    def setup(self, config: Config) -> Setup:
        return replace(self._untried(config), findings=self.task(config).findings)

    def task(self, config: Config) -> Prepared:
        """`config` needs only its `env`."""
        endless = not config.get("time_limit", True) and config["steps"] is None
        key = json.dumps([config["env"] | {"gamma": None}, endless], sort_keys=True)
        if key not in self._tasks:
            try:
                self._tasks[key] = _prepare(self._untried({"env": dict(config["env"])}), endless)
            except InputError as error:
                self._tasks[key] = error
        if isinstance(found := self._tasks[key], InputError):
            raise found
        return found

    def defaults(self, env: Config, steps: int | None) -> Config:
        """Sections as in a task's `tuned`. A task that fails its trial is refused by the plan."""
        if twin := twins.of(env):
            return twins.settings(twin)
        try:
            survey = self.task({"env": env}).survey
        except InputError:
            survey = None
        return defaults.fitted(survey, env["gamma"], steps, is_built_in(env))

    def _untried(self, config: Config) -> Setup:
        inputs, env = read_inputs(config, self.dirs), config["env"]
        names = [name for name in targets(config) if name.startswith("__main__.")]
        # Workers know an id only if they can import what registers it.
        id = env["id"] if env["_target_"] == GYM and not env.get("register") else None
        key = (*names, *([id] if id and ":" not in id else []))
        if key not in self._scripts:
            objects = {name: load(name) for name in names}
            if key[-1:] == (id,):
                from rl.envs.gym import look_up

                objects[str(id)] = look_up(id)
            self._scripts[key] = script.gather(objects)
        return Setup(config, inputs, self._scripts[key])


def _prepare(setup: Setup, needs_end: bool) -> Prepared:
    node = setup.config["env"]
    with chance.aside(trial.SEED):
        if is_built_in(node):
            task = build_task(setup, trial.SEED)
            survey = defaults.survey_table(task.mdp) if task.mdp else None
            return Prepared(task, Findings(), survey, seen_to_end=True)
        twin = twins.of(node)
        try:
            findings, steps, ends = trial.try_out(setup, needs_end and not twin)
            if twin and not node["wrappers"]:
                findings = structs.replace(findings, ranges=twins.ranges(twin))
            with closing(build_task(replace(setup, findings=findings), trial.SEED)) as task:
                pass
        except (Exception, SystemExit) as error:
            raise _explained(error, setup) from error
    if task.mdp:
        return Prepared(task, findings, defaults.survey_table(task.mdp), ends)
    survey = defaults.survey_play(task.spec, steps, task.horizon)
    return Prepared(task, findings, survey, ends or bool(twin))


def _explained(error: BaseException, setup: Setup) -> InputError:
    """A task of the wrong form fails in many obscure ways, so that is asked first."""
    try:
        source = source_builder(setup)(np.random.default_rng(0))
        wrong = source.wrong_form()
        source.env.close()
    except (Exception, SystemExit):
        wrong = None
    return InputError(wrong or (str(error) if isinstance(error, InputError) else cause(error)))
