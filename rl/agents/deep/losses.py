"""Losses on a TD error, Q(S, A) minus its target."""

from typing import NamedTuple, Protocol

from rl.jit import part


class Loss(Protocol):
    def loss(self, error: float) -> tuple[float, float]:
        """The loss, and its derivative."""


@part
class Huber(NamedTuple):
    """`scale` × error² / 2 up to an error of `limit`, and a straight line from there."""

    limit: float = 1.0
    scale: float = 1.0

    def loss(self, error: float) -> tuple[float, float]:
        slope = min(max(error, -self.limit), self.limit)
        return self.scale * slope * (error - slope / 2), self.scale * slope


LOSSES = {"huber": Huber(), "squared": Huber(float("inf"), 2.0)}  # one type, so one compilation
