"""How an agent picks an action from its values. Tables and networks share these."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from rl.agents import parts
from rl.agents.schedule import Budget, Ramp, Schedule
from rl.core import Array, Clock, Spec
from rl.errors import InputError
from rl.jit import part
from rl.loop import Chooser, best, highest

ExplorerChoice = Literal["epsilon_greedy", "boltzmann"] | Callable[..., Any]


class Explorer(Protocol):
    """A user's own needs only one of `act` and `policy`. An illegal action's value is -inf."""

    def act(self, values: Array, clock: Clock) -> int: ...

    def policy(self, values: Array, clock: Clock) -> Array:
        """The chance of each action."""

    def expectation(self, values: Array, clock: Clock) -> float:
        """The mean value under that policy."""


@part
class EpsilonGreedy(NamedTuple):
    """ε is the chance of a uniformly random action."""

    epsilon: Schedule
    chooser: Chooser

    def act(self, values: Array, clock: Clock) -> int:
        if self.chooser.rng.random() < self.epsilon.at(clock):
            return self.chooser.uniform(values)
        return self.chooser.greedy(values)

    def policy(self, values: Array, clock: Clock) -> Array:
        epsilon, (first, ties), legal = self.epsilon.at(clock), best(values), values > -np.inf
        return (1 - epsilon) / ties * (values == values[first]) + epsilon / legal.sum() * legal

    def expectation(self, values: Array, clock: Clock) -> float:
        total, legal = 0.0, 0
        for value in values:
            if value > -np.inf:
                total, legal = total + value, legal + 1
        epsilon = self.epsilon.at(clock)
        return (1 - epsilon) * highest(values) + epsilon * total / legal

    def scalars(self, clock: Clock) -> dict[str, float]:
        return {"train/epsilon": self.epsilon.at(clock)}


@part
class Boltzmann(NamedTuple):
    """π(a) ∝ exp(Q(a) / temperature)"""

    temperature: Schedule

    def policy(self, values: Array, clock: Clock) -> Array:
        return np.exp((values - highest(values)) / self.temperature.at(clock))

    def scalars(self, clock: Clock) -> dict[str, float]:
        return {"train/temperature": self.temperature.at(clock)}


@part
class Sampler(NamedTuple):
    """Draws from an explorer's `policy`, whose weights need not sum to 1."""

    explorer: Any
    rng: np.random.Generator

    def policy(self, values: Array, clock: Clock) -> Array:
        best(values)  # raises if they have diverged
        weights = np.where(values > -np.inf, self.explorer.policy(values, clock), 0.0)
        if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise ValueError("the explorer's policy needs weights from 0 up, and one above 0")
        return weights / weights.sum()

    def act(self, values: Array, clock: Clock) -> int:
        below = self.policy(values, clock).cumsum()
        return int((below <= self.rng.random() * below[-1]).sum())

    def expectation(self, values: Array, clock: Clock) -> float:
        return (self.policy(values, clock) * np.where(values > -np.inf, values, 0.0)).sum()


def make_explorer(
    choice: ExplorerChoice,
    spec: Spec,
    rng: np.random.Generator,
    budget: Budget,
    epsilon: Ramp,
    temperature: Ramp,
    dtype: type,
) -> Any:
    """`dtype` is that of the values which it will be given."""
    if choice == "epsilon_greedy":
        return EpsilonGreedy(epsilon.over(budget), Chooser(rng))
    if choice == "boltzmann":
        return Sampler(Boltzmann(temperature.over(budget)), rng)
    example: tuple[Array, Clock] = np.arange(spec.n_actions, dtype=dtype), Clock(0, 0)
    supplied = {"spec": spec, "rng": rng, "budget": budget, "epsilon": epsilon.over(budget)}

    def check(probe: Any) -> None:
        only_first = np.where(example[0] == 0, example[0], -np.inf)
        tries = (
            range(20) if hasattr(probe, "act") and (spec.masked or spec.legal is not None) else ()
        )
        if any(probe.act(only_first, Clock(step, 0)) for step in tries):
            raise InputError("agent.explorer picks illegal actions, whose values are -inf")

    own = parts.build(
        "agent.explorer", choice, supplied, {"act": example, "policy": example}, any, check
    )
    return own if hasattr(own, "act") else Sampler(own, rng)


def require_policy(explorer: Any, user: str) -> None:
    if not isinstance(explorer, EpsilonGreedy | Sampler):
        raise InputError(
            f"{user} averages over the explorer's policy; give it `policy`, and no `act`"
        )
