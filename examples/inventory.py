"""A plain Python task: order stock each day, against random demand."""

import numpy as np

from rl.core import Count, Spec


class Inventory:
    def __init__(self, rng: np.random.Generator, capacity: Count) -> None:
        self.rng, self.capacity, self.stock = rng, capacity, 0
        self.spec = Spec(n_actions=4, sizes=(capacity + 1,))

    def reset(self) -> int:
        self.stock = 0
        return self.stock

    def step(self, action: int) -> tuple[int, float, bool, bool]:
        self.stock = min(self.stock + action, self.capacity)
        sold = min(self.stock, self.rng.poisson(1))
        self.stock -= sold
        return self.stock, 3 * sold - action - 0.2 * self.stock, False, False

    def state_dict(self) -> dict:
        return {"stock": self.stock}

    def load_state_dict(self, state: dict) -> None:
        self.stock = state["stock"]
