"""The one boundary to a user's task, Gymnasium's or native. The loop steps only this.

It checks observations, passes on the mask, takes the game's score from beneath the wrappers, and
gives evaluation a copy of the very instance that training uses.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from rl import chance
from rl.core import NEVER, Array, Observation
from rl.envs import instance
from rl.envs.findings import Findings
from rl.envs.source import Native, Source
from rl.errors import InputError
from rl.loop import GOES_ON, SCORE
from rl.state import Unsaveable, restore, snapshot

Check = Callable[[int, int, int, float, bool], None]  # state, action, next, reward, terminated


class Boundary:
    """Built from the seed alone. The caller seeds the global generators first."""

    same_types = True  # whatever the task returns, each step's values have the same types

    def __init__(
        self, build: Callable[[np.random.Generator], Source], seed: int, findings: Findings
    ) -> None:
        self.build, self.seed, self.findings = build, seed, findings
        self.rng = np.random.default_rng([0, seed])
        self.source = source = build(self.rng)
        self.seeds = np.random.default_rng([3, seed])
        instance.seed_generators(source.layers, np.random.default_rng([4, seed]))
        # At once, since a task may draw its layout in its first reset.
        self.first = self._reset_source(reseed=True)
        self.read_mask = source.mask_reader(*self.first)
        self.spec = replace(findings.fit(source.spec), masked=self.read_mask is not None)
        if self.spec.masked and self.spec.sizes:
            legal = np.ones((self.spec.n_states, self.spec.n_actions), bool)
            legal &= True if self.spec.legal is None else self.spec.legal
            self.spec = replace(self.spec, legal=legal)
        self.game = np.zeros(2 if source.game else 0)
        self.obs: Observation = None
        self.mask: bytes | None = None  # quicker than an array, for so few values
        self.on_trial = False  # which makes checks that would slow every step
        native = isinstance(source, Native)
        self.unmask = "remove its action_masks" if native else "set env.action_mask=false"
        self.check: Check | None = None
        self._spare: Boundary | None = None  # a second build, for `copy` to load into

    def reset(self) -> Observation:
        source, first, self.first = self.source, self.first, None
        if first is None:
            first = self._reset_source()
        self.obs = source.encode(first[0])
        if self.read_mask:
            self.obs = self._masked(self.obs, self.read_mask(*first), False)
        return self.obs

    def step(self, action: int) -> tuple[Observation, float, bool, bool]:
        source, action = self.source, int(action)
        if self.mask is not None and not self.mask[action]:
            raise InputError(
                "the agent chose an action that the task's mask forbids; have it choose among "
                f"spec.legal_actions(obs), or {self.unmask}"
            )
        raw, reward, terminated, truncated, info = source.env.step(action + source.first_action)
        obs, reward, terminated = source.encode(raw), float(reward), bool(terminated)
        if self.read_mask:
            mask = None if terminated else self.read_mask(raw, info)
            obs = self._masked(obs, mask, terminated or truncated)
        elif self.on_trial and source.obeys_mask and "action_mask" in (info or ()):
            raise InputError(
                f"its step gives an action_mask, and its reset none; "
                f"give one there too, or {self.unmask}"
            )
        if self.check:
            self.check(self.obs, action, obs, reward, terminated)
        if source.game and (terminated or truncated or source.game.over):
            truncated = True  # the loop drops this if it terminated
            self._end_episode()
        elif source.game:  # the loop's own limit may end the episode
            self.game[SCORE], self.game[GOES_ON] = source.game.score, False
        self.obs = obs
        return obs, reward, terminated, bool(truncated)

    def take_turn(self) -> None:
        """Copies share one table of masks, and another may have met this state since."""
        if self.mask is not None and self.spec.legal is not None:
            self.spec.legal[self.obs] = np.frombuffer(self.mask, bool)

    def share_statistics(self, first: Boundary) -> None:
        """One network sees all copies, so their wrappers must scale alike."""
        for (i, name), value in instance.attributes(first.source.layers).items():
            if type(value).__name__ == "RunningMeanStd":
                setattr(self.source.layers[i], name, value)

    def _reset_source(self, reseed: bool = False) -> Any:
        if game := self.source.game:
            game.over = False
        if reseed or self.findings.seed_each_episode:
            return self.source.env.reset(seed=int(self.seeds.integers(2**31)))
        return self.source.env.reset(seed=None)  # its own default may be a number

    def _end_episode(self) -> None:
        """A wrapper may end the agent's episode and not the game's. Only its reset tells."""
        game = self.source.game
        assert game is not None
        self.game[SCORE], self.game[GOES_ON] = game.score, False
        if not game.over:
            resets, self.first = game.resets, self._reset_source()
            self.game[GOES_ON] = game.resets == resets

    def _masked(self, obs: Observation, given: Any, ended: bool) -> Observation:
        mask = np.asarray(() if given is None else given, bool)
        if self.on_trial and given is not None and (mask != given).any():
            raise InputError(
                f"the task gave the mask {given}; give 1 for each legal action and 0 for "
                f"each other, or {self.unmask}"
            )
        self.mask = mask.tobytes()
        if 1 not in self.mask:
            if not ended:
                raise InputError(
                    "the task gave no legal action, yet its episode goes on; end the episode "
                    f"there, or {self.unmask}"
                )
            self.mask = None
            return obs if self.spec.sizes else self.with_mask(obs, np.ones(self.spec.n_actions))
        return self.with_mask(obs, mask)

    def with_mask(self, obs: Observation, mask: Array) -> Observation:
        """The observation as agents take it, as `Spec.masked` describes."""
        spec = self.spec
        if mask.shape != (spec.n_actions,):
            raise InputError(
                f"the task's mask has the shape {mask.shape}, for {spec.n_actions} actions; "
                f"correct it, or {self.unmask}"
            )
        if spec.legal is None:
            return np.concatenate([obs, mask], dtype=obs.dtype, casting="unsafe")
        spec.legal[obs] = mask
        return obs

    def limit(self, steps: int) -> None:
        """Under wrappers the time limit counts the game's steps, which the loop cannot see."""
        if self.source.game:
            self.source.game.limit = steps

    def rebuild(self) -> Boundary:
        with chance.aside(self.seed):
            return Boundary(self.build, self.seed, self.findings)

    @contextmanager
    def copy(self, rng: np.random.Generator, limit: int = NEVER) -> Iterator[Boundary]:
        """This task as it is now, with chance from `rng`. Playing it changes nothing here."""
        twin, self._spare = self._spare or self.rebuild(), None
        own, complete = instance.attributes(twin.source.layers), False
        legal = self.spec.legal if self.spec.masked else None
        masks = None if legal is None else legal.copy()
        try:
            complete = self._load_into(twin, rng)
            twin.limit(limit)
            twin.freeze()
            twin.start_game()
            yield twin
        finally:
            if legal is not None:
                legal[:] = masks
            for (i, name), value in own.items():  # so that it closes its own files, not ours
                vars(twin.source.layers[i])[name] = value
            if complete:
                self._spare = twin
            else:
                twin.close()

    def spawn(self, rng: np.random.Generator) -> Boundary:
        """This task again, to train on beside it, with chance from `rng`."""
        twin = self.rebuild()
        self._load_into(twin, rng)
        twin.check, twin.game = self.check, self.game  # the loop reads the score after each step
        twin.limit(self.source.game.limit if self.source.game else NEVER)
        twin.share_statistics(self)
        twin.first = twin._reset_source()
        return twin

    def _load_into(self, twin: Boundary, rng: np.random.Generator) -> bool:
        """Whether all of this task's state could be copied."""
        state, shared = instance.copy_with_chance(self.source.layers, self.findings.handles, rng)
        twin.seeds, twin.spec, twin.check = rng, self.spec, None
        if not state.complete:  # what is left out may hold a generator, which needs a seed
            restore(twin.rng, snapshot(np.random.default_rng(rng.integers(2**32))))
            twin._reset_source(reseed=True)
        instance.load(twin.source.layers, state, shared)
        twin.rng = shared.get(instance.renewed(self.rng), twin.rng) if state.complete else twin.rng
        return state.complete

    def freeze(self) -> None:
        """Running statistics stay as they are."""
        for layer in self.source.layers:
            if hasattr(type(layer), "update_running_mean"):
                layer.update_running_mean = False

    def start_game(self, reseed: bool = False) -> None:
        """Wrappers that were copied in the middle of a game may go on with it after a reset."""
        game = self.source.game
        resets = game.resets if game else 0
        self.first = self._reset_source(reseed)
        while game and game.resets == resets:
            obs, ended = self.reset(), False
            while not ended:
                action = int(self.seeds.choice(np.flatnonzero(self.spec.legal_actions(obs))))
                obs, _, terminated, truncated = self.step(action)
                ended = terminated or truncated
            self.first = self.first or self._reset_source()

    def changes(self) -> bytes:
        """What a new build lacks of this instance, such as running statistics. Often nothing."""
        layers, fresh = self.source.layers, self.rebuild()
        with (
            chance.aside(0),
            self.copy(np.random.default_rng(0)) as now,
            chance.aside(0),
            fresh.copy(np.random.default_rng(0)) as then,
        ):
            changed = instance.differing(now.source.layers, then.source.layers)
        fresh.close()
        changed -= set(self.findings.handles)
        if not changed:
            return b""
        return instance.save(layers, instance.attributes(layers).keys() - changed).data

    def load_changes(self, data: bytes) -> None:
        instance.load(self.source.layers, instance.State(data, complete=False))
        self.first = None

    def state_dict(self) -> dict[str, Any]:
        core = self.source.core
        if isinstance(self.source, Native) and hasattr(core, "state_dict"):
            task: Any = core.state_dict()
        elif not (task := instance.save(self.source.layers, self.findings.handles)).complete:
            raise Unsaveable("part of the task cannot be pickled")
        legal = self.spec.legal if self.spec.masked else None
        return {
            "task": task,
            "generators": [snapshot(self.rng), snapshot(self.seeds)],
            "position": (self.first, self.obs, self.mask, legal),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if isinstance(state["task"], instance.State):
            instance.load(self.source.layers, state["task"])
        else:
            self.source.core.load_state_dict(state["task"])
        for generator, saved in zip((self.rng, self.seeds), state["generators"]):
            restore(generator, saved)
        self.first, self.obs, self.mask, legal = state["position"]
        if legal is not None:
            restore(self.spec.legal, legal)

    def render(self) -> Any:
        return self.source.env.render()

    def close(self) -> None:
        """A task may hold a process or a socket."""
        if twin := self._spare:
            self._spare = None
            twin.close()
        self.source.env.close()
