"""What tasks and agents say to each other."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple, NewType, Protocol

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

Array = NDArray[Any]
# A state's index on a discrete task, otherwise a flat array.
Observation = Any

# A factory's annotations are its config's schema.
Probability = Annotated[float, Meta(ge=0, le=1)]
NonNegative = Annotated[float, Meta(ge=0, le=1e30)]
Positive = Annotated[float, Meta(gt=0, le=1e30)]
Finite = Annotated[float, Meta(ge=-1e30, le=1e30)]
Count = Annotated[int, Meta(ge=1, le=2**62)]
Copies = Annotated[int, Meta(ge=1, le=4096)]
Natural = Annotated[int, Meta(ge=0, le=2**62)]
# The config gives a path; the factory gets the file's text, and the run keeps a copy.
FileText = NewType("FileText", str)

NEVER = 2**62
EPISODE = np.dtype([("return", "<f8"), ("length", "<u4"), ("truncated", "u1")])


class Clock(NamedTuple):
    """How many steps and episodes were over before this step."""

    step: int
    episode: int


class Transition(NamedTuple):
    obs: Observation
    action: int
    reward: float
    next_obs: Observation
    terminated: bool  # nothing follows, so next_obs is worth 0
    truncated: bool  # the episode was cut short, so next_obs keeps its value


@dataclass(frozen=True)
class Spec:
    """What an agent may know of a task. Give `sizes` for discrete states, or else `shape`."""

    n_actions: int
    sizes: tuple[int, ...] = ()  # a state's index runs over their product, in C order
    features: Array | None = None  # (states, features) for networks; one-hot per size otherwise
    legal: Array | None = None  # (states, actions), where states differ in their actions
    shape: tuple[int, ...] = ()
    dtype: Any = np.float32
    low: Any = -np.inf  # the range that observations mostly stay in
    high: Any = np.inf
    gamma: float = 1.0  # filled in from the config
    whole: Any = False  # which of an observation's values are whole numbers
    pixels: Any = False  # which are bytes, in an observation that holds floats too
    # Whether the task gives a mask at each step. Each row of `legal` is then the latest for its
    # state, or, on a continuous task, the mask follows each observation's `width` values.
    masked: bool = False
    measured: Any = False  # which values' bounds come from random play, and not from the task

    def __post_init__(self) -> None:
        if self.legal is not None:
            object.__setattr__(self, "legal", np.asarray(self.legal, bool))
            if self.legal.shape != (self.n_states, self.n_actions):
                raise ValueError(
                    "a Spec's `legal` needs a row for each state and a column for each action"
                )
        if self.features is not None and np.shape(self.features)[:-1] != (self.n_states,):
            raise ValueError("a Spec's `features` need a row for each state")

    @cached_property
    def n_states(self) -> int:
        """Zero on a continuous task."""
        return math.prod(self.sizes) if self.sizes else 0

    @cached_property
    def width(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def stored_width(self) -> int:
        """The numbers in an observation as agents get it."""
        return 1 if self.sizes else self.width + self.masked * self.n_actions

    @property
    def holds_bytes(self) -> Array:
        """A bool for each value of an observation."""
        return np.broadcast_to((self.dtype == np.uint8) | self.pixels, self.width)

    def legal_actions(self, obs: Observation) -> Array:
        """A bool for each action."""
        if self.legal is not None:
            return self.legal[obs]
        return obs[self.width :] > 0 if self.masked else np.ones(self.n_actions, bool)

    def bounds(self) -> tuple[Array, Array]:
        low, high = (np.broadcast_to(np.ravel(x), self.width) for x in (self.low, self.high))
        return low.astype(float), high.astype(float)


class Env(Protocol):
    """Built as `target(rng=..., **config)`. The loop, not the task, applies the time limit."""

    @property
    def spec(self) -> Spec: ...

    def reset(self) -> Observation: ...

    def step(self, action: int) -> tuple[Observation, float, bool, bool]:
        """The next observation, the reward, terminated and truncated."""


class MaskedEnv(Env, Protocol):
    def action_masks(self) -> Array:
        """Which actions are legal now."""


class PublishedEnv(Env, Protocol):
    """A task with a transition table, in the form that Gymnasium's FrozenLake has."""

    P: Any  # P[state][action] lists (probability, next state, reward, terminated)
    initial_state_distrib: Array


class BoundedEnv(Env, Protocol):
    """Defaults for the config's keys of these names."""

    max_steps: int | None
    threshold: float | None


class DrawnEnv(Env, Protocol):
    def render(self) -> Array | str | None: ...


class SharingEnv(Env, Protocol):
    def take_turn(self) -> None:
        """Other copies have stepped since this one did."""


class ClosingEnv(Env, Protocol):
    def close(self) -> None: ...


class Saved(Protocol):
    """A task or an agent that saves its own state."""

    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any) -> None: ...


class Actor(Protocol):
    def act(self, obs: Observation, clock: Clock) -> int: ...

    def learn(self, t: Transition, clock: Clock) -> None: ...


class Agent(Actor, Protocol):
    """Built as `target(spec=..., rng=..., **config)`. The protocols below are optional."""

    def q_values(self, obs: Observation) -> Array:
        """A value for each action, -inf for an illegal one. Must change nothing."""


class Keeping(Saved, Protocol):
    keep: tuple[str, ...]  # the dotted paths in its state that a finished run stores


class Parallel(Protocol):
    task_copies: int  # which take a step in turn: copy `clock.step % task_copies` is next


class Valueless(Protocol):
    estimates_values: bool  # false if `q_values` only ranks the actions


class LogsScalars(Protocol):
    """An agent or one of its parts. It is asked at each log point."""

    def scalars(self, clock: Clock) -> dict[str, float]: ...


class LogsHistograms(Protocol):
    def histograms(self, clock: Clock) -> dict[str, Array]: ...
