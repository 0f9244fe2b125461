"""A run's one task: what training steps, what evaluation copies and what the solver reads."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from rl.core import Array, Env, Spec
from rl.envs.boundary import Boundary
from rl.envs.finite import Mdp, expected_depth, time_limit
from rl.envs.guard import guarded
from rl.envs.published import Inexact, Published
from rl.jit import compilable
from rl.state import restore, snapshot

DEFAULT_MAX_STEPS = 1000


class Task(Protocol):
    env: Env
    spec: Spec
    mdp: Mdp | None
    max_steps: int  # the limit that the loop applies
    horizon: int  # the longest episode, which is shorter if the task truncates by itself
    threshold: float | None
    modules: list[str]

    def why_inexact(self) -> str | None:
        """Why exact values do not describe the task, as far as it has been played."""

    def copy(self, rng: np.random.Generator) -> AbstractContextManager[Env]:
        """The same task, with chance from `rng`."""

    def spawn(self, rng: np.random.Generator) -> Env:
        """A copy to train on, which is saved and closed with this one."""

    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any) -> None: ...

    def close(self) -> None: ...


class BuiltInTask:
    """Compiled, and with no memory beyond an episode, so any build is a copy."""

    def __init__(
        self,
        make: Callable[[np.random.Generator], Any],
        mdp: Mdp | None,
        seed: int,
        node: dict[str, Any],
    ) -> None:
        self.make, self.mdp = make, mdp
        self.env = make(np.random.default_rng([0, seed]))
        self.envs = [self.env]
        self.spec = replace((mdp or self.env).spec, gamma=node["gamma"])
        self.max_steps = node["max_steps"] or (mdp.max_steps if mdp else DEFAULT_MAX_STEPS)
        self.horizon, self.threshold = self.max_steps, node["threshold"]
        self.modules = [type(self.env).__module__]

    def why_inexact(self) -> str | None:
        return None if self.mdp else "its states are continuous"

    def copy(self, rng: np.random.Generator) -> AbstractContextManager[Env]:
        return nullcontext(self.make(rng))

    def spawn(self, rng: np.random.Generator) -> Env:
        self.envs.append(self.make(rng))
        return self.envs[-1]

    def state_dict(self) -> Any:
        return list(map(snapshot, self.envs))

    def load_state_dict(self, state: Any) -> None:
        for env, saved in zip(self.envs, state):
            restore(env, saved)

    def close(self) -> None:
        pass


class UserTask:
    def __init__(self, boundary: Boundary, node: dict[str, Any]) -> None:
        self.boundary, source, findings = boundary, boundary.source, boundary.findings
        self.spec, self.modules = replace(boundary.spec, gamma=node["gamma"]), source.modules
        asked = source.max_steps
        self.max_steps = asked or findings.cutoff or DEFAULT_MAX_STEPS
        self.threshold = source.threshold if node["threshold"] is None else node["threshold"]
        self.mdp: Mdp | None = None
        self.reason: str | None = None
        self.masks: Array | None = None  # as the table was checked
        try:
            self._trust(Published(boundary))
        except Inexact as reason:
            self.reason = str(reason)
        if self.mdp and not asked:
            grown = time_limit(len(self.mdp.states), expected_depth(self.mdp))
            self.max_steps = max(self.max_steps, grown)
        self.horizon = min(self.max_steps, findings.own_limit or self.max_steps)
        self.compiled = compilable(source.core) and not (self.spec.masked or self.mdp)
        self.env = self._stepped(boundary)
        self.boundaries, self.envs = [boundary], [self.env]
        boundary.limit(self.max_steps)

    def _trust(self, table: Published) -> None:
        self.mdp = table.mdp
        if self.spec.masked and self.spec.legal is not None:
            self.spec.legal[list(table.masks)] = list(table.masks.values())
            self.masks = self.spec.legal.copy()

        def check(*step: Any) -> None:  # a task may change as it is played
            try:
                table.match(*step)
            except Inexact as reason:
                self.reason, self.boundary.check = self.reason or str(reason), None

        self.boundary.check = check

    def why_inexact(self) -> str | None:
        if self.mdp and self.masks is not None and not self.reason:
            changed = (self.masks != self.spec.legal).any(axis=1) & (self.mdp.distance >= 0)
            self.reason = "its masks changed" if changed.any() else None
        return self.reason

    def _stepped(self, boundary: Boundary) -> Any:
        return guarded(boundary.source.core) if self.compiled else boundary

    @contextmanager
    def copy(self, rng: np.random.Generator) -> Iterator[Env]:
        with self.boundary.copy(rng, self.max_steps) as twin:
            yield self._stepped(twin)

    def kept(self) -> tuple[bytes, Array | None]:
        """What the stored agent needs, beyond a new build: changed attributes, and known masks."""
        return self.boundary.changes(), self.spec.legal if self.spec.masked else None

    def spawn(self, rng: np.random.Generator) -> Env:
        self.boundaries.append(self.boundary.spawn(rng))
        self.envs.append(self._stepped(self.boundaries[-1]))
        return self.envs[-1]

    def state_dict(self) -> Any:
        return list(map(snapshot, self.envs)), self.reason

    def load_state_dict(self, state: Any) -> None:
        for env, saved in zip(self.envs, state[0]):
            restore(env, saved)
        for boundary in self.boundaries[1:]:
            boundary.share_statistics(self.boundary)
        self.reason = state[1]

    def close(self) -> None:
        for boundary in self.boundaries:
            boundary.close()
