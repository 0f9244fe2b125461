"""Numbers that move linearly over training, such as ε and the learning rate."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import msgspec

from rl.core import Clock, Count, Positive, Probability
from rl.errors import InputError
from rl.jit import part


class Budget(NamedTuple):
    steps: int | None
    episodes: int | None


@part
class Schedule(NamedTuple):
    start: float
    end: float
    length: float
    by_episode: bool

    def at(self, clock: Clock) -> float:
        elapsed = clock.episode if self.by_episode else clock.step
        if elapsed >= self.length:
            return self.end
        return self.start + (self.end - self.start) * elapsed / self.length


class Ramp(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A schedule's config: over `steps` or `episodes`, or else over a `fraction` of the budget."""

    start: Probability
    end: Probability
    steps: Count | None = None
    episodes: Count | None = None
    fraction: Positive = 1.0

    def __post_init__(self) -> None:
        if self.steps and self.episodes:
            raise InputError("give a schedule steps or episodes, not both")

    def over(self, budget: Budget, scale: float = 1.0) -> Schedule:
        given = self.steps or self.episodes
        length = given or self.fraction * (budget.steps or budget.episodes or 0)
        by_episode = not (self.steps if given else budget.steps)
        length = 0 if self.start == self.end else length
        return Schedule(scale * self.start, float(scale * self.end), float(length), by_episode)


class Temperature(Ramp, frozen=True):
    start: Positive
    end: Positive


CONSTANT, COOLING = Ramp(1.0, 1.0), Temperature(1.0, 0.01, fraction=0.5)


def takes_dicts[F: Callable[..., Any]](factory: F) -> F:
    """So that a user's factory can pass its `**keys` on, whose schedules are still dicts."""
    kinds = {name: each.annotation for name, each in inspect.signature(factory).parameters.items()}

    @wraps(factory)
    def converting(*args: Any, **keys: Any) -> Any:
        for name, value in keys.items():
            if isinstance(kind := kinds.get(name), type(msgspec.Struct)):
                constant = (
                    {"start": value, "end": value} if isinstance(value, int | float) else value
                )
                keys[name] = (
                    value if isinstance(value, msgspec.Struct) else msgspec.convert(constant, kind)
                )
        return factory(*args, **keys)

    return converting  # type: ignore[return-value]
