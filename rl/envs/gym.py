"""Any Gymnasium task with discrete actions."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs import registration as registry

from rl.core import NEVER
from rl.envs import spaces as encoding
from rl.envs.source import MaskReader
from rl.errors import InputError
from rl.signatures import signature

OLD_API = (
    "the task has the old `gym` API; Gymnasium's is a subclass of gymnasium.Env whose "
    "reset(seed=None, options=None) returns (obs, info), and whose step returns "
    "(obs, reward, terminated, truncated, info)"
)
_FIELDS = "id entry_point reward_threshold max_episode_steps kwargs additional_wrappers"


class GymEnv:
    """A `Source`. `registration` stands in for an id that only the user's script registered."""

    def __init__(
        self,
        id: str | None = None,
        kwargs: dict[str, Any] | None = None,
        wrappers: Sequence[Callable[..., Any]] = (),
        register: str | None = None,
        action_mask: bool = False,
        max_steps: int | None = None,
        registration: dict[str, Any] | None = None,
        first_format: bool = False,
    ) -> None:
        listed = registry.EnvSpec(**registration or look_up(id, register))
        options = {"disable_env_checker": True, **(kwargs or {})}
        limit = options.pop("max_episode_steps", None) or listed.max_episode_steps
        self.max_steps = max_steps or (None if limit == -1 else limit)
        # The limit is applied outside the task, so that env.max_steps can also lengthen it.
        env = _make(replace(listed, order_enforce=False), max_episode_steps=-1, **options)
        self.game = None
        if wrappers:
            env = self.game = Game(env, self.max_steps)
        for wrapper in wrappers:
            env = wrapper(env)
        box = env.action_space
        if isinstance(box, spaces.Box) and box.dtype.kind in "iu" and box.low.size == 1:
            env = _WholeAction(env, box)
        self.env, self.core, self.layers = env, env.unwrapped, [env]
        while isinstance(self.layers[-1], gymnasium.Wrapper):
            self.layers.append(self.layers[-1].env)

        actions = _discrete(env.action_space, listed.id)
        self.first_action, self.obeys_mask = int(actions.start), action_mask
        self.spec, self.encode = encoding.describe(
            env.observation_space, int(actions.n), first_format
        )
        self.threshold = listed.reward_threshold
        entry = listed.entry_point
        named = [id or "", register or "", entry if isinstance(entry, str) else ""]
        self.modules = [name.split(":")[0] for name in named if ":" in name]
        self.modules += [type(layer).__module__ for layer in self.layers]
        self.modules += [getattr(entry, "__module__", __name__)]

    def mask_reader(self, obs: Any, info: dict[str, Any]) -> MaskReader | None:
        if not self.obeys_mask:
            return None
        for layer in self.layers:
            if hasattr(type(layer), "action_masks"):  # as Stable-Baselines3 asks for it
                return self._unless_remapped(lambda *_, owner=layer: owner.action_masks(), layer)
        if "action_mask" in info:
            return self._unless_remapped(lambda _, info: info.get("action_mask"), self.core)
        if isinstance(obs, dict) and "action_mask" in obs:
            return self._unless_remapped(lambda obs, _: obs["action_mask"], self.core)
        if (game := self.game) and game.mask is not None:  # a wrapper has flattened or dropped it
            return self._unless_remapped(lambda *_: game.mask, self.core)
        return None

    def wrong_form(self) -> str | None:
        first = self.core.reset(seed=0)
        with_info = isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict)
        if not with_info or len(self.core.step(self.core.action_space.sample())) != 5:
            return OLD_API
        return None

    def _unless_remapped(self, reader: MaskReader, owner: Any) -> MaskReader:
        for layer in self.layers[: self.layers.index(owner)]:
            if isinstance(layer, gymnasium.ActionWrapper) and not isinstance(
                layer, gymnasium.wrappers.StickyAction | _WholeAction
            ):
                raise InputError(
                    f"{type(layer).__name__} changes the actions, so the task's mask may not fit "
                    "them; give that wrapper a method action_masks(), or set env.action_mask=false"
                )
        return reader


class Game(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Scores and limits episodes beneath the user's wrappers, as Stable-Baselines3's Monitor."""

    def __init__(self, env: gymnasium.Env[Any, Any], limit: int | None) -> None:
        super().__init__(env)
        self.score, self.length, self.over, self.limit = 0.0, 0, False, limit or NEVER
        self.declared, self.resets = limit or getattr(env.unwrapped, "max_steps", 10_000), 0
        self.mask: Any = None  # in the game's own observation

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """Wrappers such as TimeAwareObservation read the limit here."""
        return self.env.spec and replace(self.env.spec, max_episode_steps=self.declared)

    def reset(self, **options: Any) -> Any:
        self.resets += 1
        if not self.over:  # else the boundary has yet to read them
            self.score, self.length = 0.0, 0
        first = self.env.reset(**options)
        self._note_mask(first[0])
        return first

    def _note_mask(self, obs: Any) -> None:
        if isinstance(obs, dict):
            self.mask = obs.get("action_mask")

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._note_mask(obs)
        if not self.over:
            self.score, self.length = self.score + float(reward), self.length + 1
        truncated = truncated or self.length >= self.limit
        self.over = self.over or bool(terminated or truncated)
        return obs, reward, terminated, truncated, info


class _WholeAction(gymnasium.ActionWrapper[Any, Any, Any]):
    """One whole number in a Box is a discrete action too."""

    def __init__(self, env: gymnasium.Env[Any, Any], box: spaces.Box) -> None:
        super().__init__(env)
        low, high = int(box.low.item()), int(box.high.item())
        self.box, self.action_space = box, spaces.Discrete(high - low + 1, start=low)

    def action(self, action: int) -> Any:
        return np.full(self.box.shape, action, self.box.dtype)


def look_up(id: str | None, register: str | None = None) -> dict[str, Any]:
    """What was registered under an id, as plain values that any Gymnasium version can take."""
    if id is None:
        raise InputError("give a task with env.id=ID, such as env.id=CartPole-v1")
    module, _, name = id.rpartition(":")
    try:
        if module:
            import_module(module)
        if register and name not in gymnasium.registry:
            registry.load_env_creator(register)()
        namespace, bare, version = registry.parse_env_id(name)
        if version is None:
            version = registry.find_highest_version(namespace, bare)
        listed = gymnasium.spec(registry.get_env_id(namespace, bare, version))
    except ImportError as error:
        raise InputError(f"env.id={id}: {error}") from None
    except gymnasium.error.Error as error:
        if name in getattr(getattr(sys.modules.get("gym"), "envs", None), "registry", ()):
            raise InputError(f"env.id={id}: {OLD_API}") from None
        hint = "" if module else f" If a package or a module registers it, write MODULE:{id}"
        raise InputError(f"env.id={id}: {error}{hint}") from None
    found = {field: getattr(listed, field) for field in _FIELDS.split()}
    if str(listed.entry_point).startswith("__main__:"):
        found["entry_point"] = registry.load_env_creator(str(listed.entry_point))
    return found


def _make(listed: registry.EnvSpec, **options: Any) -> gymnasium.Env[Any, Any]:
    try:
        env = gymnasium.make(listed, **options)
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"env.id={listed.id}: {error}") from None
    except TypeError as error:
        if "gymnasium.Env" in str(error):
            raise InputError(f"env.id={listed.id}: {OLD_API}") from None
        if "render_mode" in options and "render_mode" in str(error):
            raise InputError(f"{listed.id} takes no render_mode, so it draws no images") from None
        raise
    wanted = signature(env.unwrapped.reset).parameters
    if "seed" not in wanted and all(each.kind is not each.VAR_KEYWORD for each in wanted.values()):
        raise InputError(f"env.id={listed.id}: {OLD_API}")
    return env


def _discrete(actions: Any, id: str) -> spaces.Discrete[Any]:
    if isinstance(actions, spaces.Discrete):
        return actions
    if isinstance(actions, spaces.Box):
        wrapper = "{_target_:gymnasium.wrappers.DiscretizeAction,bins:5}"
        raise InputError(
            f"{id} has continuous actions, {actions}; agents need Discrete ones, as "
            f"'env.wrappers=[{wrapper}]' gives"
        )
    raise InputError(f"{id} has the actions {actions}; add an ActionWrapper that takes Discrete")
