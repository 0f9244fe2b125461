"""A stored agent, ready to act."""

import copy
import sys
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rl import chance, loop
from rl.build import Setup, build_agent, build_task
from rl.config import edits, schema
from rl.config.inputs import read_inputs
from rl.config.labels import is_task_key
from rl.config.tree import Config
from rl.core import Agent, Array, Observation, Spec
from rl.envs.findings import Findings
from rl.envs.guard import observation
from rl.envs.statistics import Statistics
from rl.envs.task import UserTask
from rl.errors import InputError, warn
from rl.origin import module_state, reads, sources
from rl.origin.script import Script, recall
from rl.state import restore
from rl.store import damage, files, migration
from rl.store.agents import read_agent
from rl.store.arms import SCRIPT


class Trained:
    """Takes observations as the task gives them: Gymnasium's own, for a Gymnasium task.

    Wrappers with running statistics are the agent's to apply, since only it has training's.
    """

    def __init__(
        self, path: str | Path, images: bool = False, changes: Config | None = None
    ) -> None:
        """`changes` are values for keys of the task, such as env.gravity."""
        self.path = run = Path(path)
        if not (record := files.read_record(run)):
            raise InputError(f"{run} is not a run's folder")
        if "imported" in record:
            raise InputError(f"{run} holds no agent, as it was imported")
        if record["status"] != "finished":
            cause = f": {record['error']}" if "error" in record else ""
            raise InputError(f"{run} holds no agent, as it did not finish{cause}")
        if name := damage.damaged_file(run, record):
            raise InputError(f"{run / name} is damaged; run its command again")
        state, config = read_agent(run), record["config"]
        if images and "kwargs" in config["env"]:
            config["env"]["kwargs"] = (config["env"]["kwargs"] or {}) | {"render_mode": "rgb_array"}
        self.config, self.record = config, record
        self.rng = np.random.default_rng(config["seed"])
        self._setup = stored_setup(run, record)
        with chance.aside(0):
            kept_task = files.read_bytes(run / files.TASK)
            self.task = build_task(self._setup, config["seed"], kept_task)
            if changes:
                self._setup = _changed(self._setup, changes, files.config_dirs(record))
                with closing(self.task) as before:
                    self.task = build_task(self._setup, config["seed"], kept_task)
                _check_fit(before.spec, self.task.spec)
            spec, as_trained = migration.as_trained(record, self.task.spec)
            # A later release may be able to compile what ran in torch, and stored its weights so.
            net = state.get("net") if isinstance(state, dict) else None
            by_name = isinstance(net, dict) and isinstance(net.get("weights"), dict)
            in_torch = {"backend": "torch"} if by_name else {}
            self.agent = self._build(spec, as_trained | in_torch)
        self._spec = spec
        self.env = self.task.env
        self._boundary = self.task.boundary if isinstance(self.task, UserTask) else None
        if self._boundary:
            self._boundary.freeze()
        if (run / files.MASKS).exists() and not changes:
            restore(spec.legal, np.load(run / files.MASKS))
        kept = {path.partition(".")[0] for path in getattr(self.agent, "keep", ())}
        if isinstance(state, dict) and (lacking := sorted(kept - state.keys())):
            warn(f"{run} did not keep the agent's {', '.join(lacking)}, so that is untrained")
        restore(self.agent, state)

    def _build(self, spec: Spec, keys: Config) -> Agent:
        agent = self.config["agent"]
        agent = agent | {key: value for key, value in keys.items() if key in agent}
        return build_agent(
            replace(self._setup, config=self._setup.config | {"agent": agent}), spec, self.rng
        )

    def q_values(self, obs: Any, mask: Any = None) -> Array:
        """A value for each action; -inf for an illegal one.

        On a task with masks, a discrete state has the last that it was seen or given with.
        """
        return np.array(self.agent.q_values(self._encode(obs, mask)))

    def act(self, obs: Any, mask: Any = None) -> int:
        """The greedy action, with ties broken at random."""
        action = loop.Chooser(self.rng).greedy(self.q_values(obs, mask))
        return int(action) + (self._boundary.source.first_action if self._boundary else 0)

    def _encode(self, obs: Any, mask: Any) -> Observation:
        boundary, spec = self._boundary, self.task.spec
        if mask is not None and not spec.masked:
            raise InputError("this agent was trained without a mask")
        if boundary is None:
            named = isinstance(obs, str) and self.task.mdp
            return observation(spec, list(named.states).index(obs) if named else obs)
        encoded = boundary.source.encode(self._statistics.apply(obs))
        if spec.masked and mask is None and isinstance(obs, dict):
            mask = obs.get("action_mask")
        if mask is not None:
            return boundary.with_mask(encoded, np.asarray(mask, bool))
        if spec.masked and not spec.sizes:
            raise InputError("this task has a mask; give it too, as in act(obs, mask)")
        return encoded

    @cached_property
    def _statistics(self) -> Statistics:
        assert self._boundary
        return Statistics(self._boundary)

    def q_table(self) -> Array:
        """(states, actions), on a task with discrete states."""
        if not self.task.spec.sizes:
            raise InputError("this task's states are continuous")
        return np.array([self.agent.q_values(s) for s in range(self.task.spec.n_states)], float)

    def module(self) -> Any:
        """The network in torch, whichever backend trained it. It takes the agent's features."""
        from rl.nets.compiled import conversion, tracing

        net: Any = getattr(self.agent, "net", None)
        if net is None:
            raise InputError("this agent has no network")
        if not isinstance(net, tuple):
            return getattr(net, "module", net)
        with chance.aside(0):
            twin: Any = self._build(self._spec, {"backend": "torch"})
        slots = tracing.trace(twin.net.module, twin.net.shape)[0].slots
        return conversion.load_weights(twin.net.module, net.weights, slots)  # type: ignore[attr-defined]


def stored_setup(run: Path, record: files.Record) -> Setup:
    inputs, script = files.read_json(run / files.INPUTS, dict[str, str]), _recall_code(run, record)
    findings = msgspec.convert(record["trial"], Findings)
    return Setup(record["config"] | {"device": "cpu"}, inputs, script, findings)


def _changed(setup: Setup, changes: Config, config_dirs: list[Path]) -> Setup:
    config = copy.deepcopy(setup.config)
    for key, value in changes.items():
        if not is_task_key(key) or key in ("env.name", "env._target_"):
            raise InputError(
                f"{key}: only keys that change the task can be set, as env.gravity does"
            )
        edits.apply(config, edits.Edit(key, value))
    config["env"] = env = schema.check_group("env", config["env"])
    named = {key: env[key] if f"env.{key}" in changes else None for key in env}
    inputs = read_inputs({"env": named | {"_target_": env["_target_"]}}, config_dirs)
    kept = {key: text for key, text in setup.inputs.items() if key not in changes}
    return replace(setup, config=config, inputs=kept | inputs)


def _check_fit(trained: Spec, changed: Spec) -> None:
    forms = [(x.n_actions, x.sizes, x.shape, x.masked) for x in (trained, changed)]
    if forms[0] != forms[1] or not (trained.masked or np.array_equal(trained.legal, changed.legal)):  # type: ignore[arg-type]
        raise InputError("the changed task has other observations or actions than the agent knows")


def _recall_code(run: Path, record: files.Record) -> Script:
    """Makes the user's code importable, and says if it is no longer what the run used."""
    if "imported" in record:
        return Script()
    sources.forget_edited()
    sources.search([*record["import_paths"], *sources.homes(files.config_dirs(record))])
    script = recall(run.parent / SCRIPT, record["libraries"]["python"])
    # What this process has imported already is its own to set.
    unseen = {k: x for k, x in script.assigned.items() if k.partition(":")[0] not in sys.modules}
    code = sources.trace(sources.users(record["sources"]))
    edited = [
        str(code.files[name])
        for name in sources.users(record["sources"])
        if name in code.digests and migration.is_edited(record, name, code)
    ]
    edited += [x for x, then in record["data"].items() if reads.digest(Path(x)) not in (then, "")]
    if edited:
        warn(f"{', '.join(edited)} changed since this agent was trained, so it may act otherwise")
    module_state.assign(unseen)
    return script
