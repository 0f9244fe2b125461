"""What the boundary needs of a user's task. `GymEnv` and `Native` both give it."""

from collections.abc import Callable
from typing import Any, Protocol

from rl.core import Observation, Spec
from rl.envs.guard import observation
from rl.errors import InputError

MaskReader = Callable[[Any, dict[str, Any]], Any]  # from an observation and its info


class Game(Protocol):
    """The task beneath `env.wrappers`, where episodes are scored and limited."""

    score: float
    over: bool
    resets: int
    limit: int


class Source(Protocol):
    env: Any  # has Gymnasium's `reset(seed=)` and `step`
    layers: list[Any]  # from the outermost wrapper to the core
    game: Game | None
    spec: Spec  # as the task declares it
    encode: Callable[[Any], Observation]
    first_action: int
    obeys_mask: bool
    max_steps: int | None  # the limit that the config or the task asks the loop to apply
    threshold: float | None
    modules: list[str]

    @property
    def core(self) -> Any:
        """The user's own object."""

    def mask_reader(self, obs: Any, info: dict[str, Any]) -> MaskReader | None:
        """Where the task publishes its mask, judged by its first observation."""

    def wrong_form(self) -> str | None:
        """Asks `reset` and `step` once, and says so if they return the wrong things."""


class Native:
    """A task with tdlab's own interface."""

    game: Game | None = None
    first_action, obeys_mask = 0, True

    def __init__(self, task: Any, target: str, max_steps: int | None) -> None:
        if missing := [name for name in ("spec", "reset", "step") if not hasattr(task, name)]:
            raise InputError(f"what {target} returns has no {' or '.join(missing)}")
        if hasattr(task, "action_space") and not isinstance(task.spec, Spec):
            raise InputError(f"{target} is a Gymnasium env; register it, and use env=gym env.id=ID")
        self.env, self.spec = _AsGymnasium(task), task.spec
        # A NamedTuple has no attributes of its own to save, so it is saved as the adapter's.
        self.layers = [self.env] if isinstance(task, tuple) else [self.env, task]
        self.max_steps = max_steps or getattr(task, "max_steps", None)
        self.threshold = getattr(task, "threshold", None)
        self.modules = [type(task).__module__]
        self.encode: Callable[[Any], Observation] = lambda obs: observation(self.spec, obs)

    @property
    def core(self) -> Any:
        return self.env.task

    def mask_reader(self, obs: Any, info: dict[str, Any]) -> MaskReader | None:
        return (lambda *_: self.core.action_masks()) if hasattr(self.core, "action_masks") else None

    def wrong_form(self) -> str | None:
        first = self.core.reset()
        with_info = isinstance(first, tuple) and isinstance(first[-1], dict)
        if with_info or len(self.core.step(0)) != 4:
            return (
                "its reset must return obs alone, and its step (obs, reward, terminated, truncated)"
            )
        return None


class _AsGymnasium:
    def __init__(self, task: Any) -> None:
        self.task = task

    def reset(self, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
        return self.task.reset(), {}

    def step(self, action: int) -> tuple[Any, ...]:
        obs, reward, terminated, truncated = self.task.step(action)
        return obs, reward, terminated, truncated, {}

    def render(self) -> Any:
        return self.task.render() if hasattr(self.task, "render") else None

    def close(self) -> None:
        if hasattr(self.task, "close"):
            self.task.close()
