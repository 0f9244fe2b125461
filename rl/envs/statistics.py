"""Applies what wrappers learned in training, such as a running mean, to an observation."""

import copy
import pickle
from contextlib import closing
from typing import Any

import numpy as np

from rl import chance
from rl.envs import instance
from rl.envs.boundary import Boundary


class Statistics:
    """A wrapper has learned something if it shows an observation otherwise than a new one does."""

    def __init__(self, task: Boundary) -> None:
        self.wrappers: list[Any] = []  # from the innermost that has learned, outwards
        if not any(hasattr(type(layer), "observation") for layer in task.source.layers[:-1]):
            return
        with (
            closing(task.rebuild()) as fresh,
            chance.aside(0),
            task.copy(np.random.default_rng(0)) as now,
            fresh.copy(np.random.default_rng(0)) as new,
        ):
            layers = zip(task.source.layers[:-1], now.source.layers, new.source.layers)
            for wrapper, trained, untrained in reversed(list(layers)):
                if hasattr(type(wrapper), "observation") and (
                    self.wrappers or _differ(trained, untrained)
                ):
                    self.wrappers.append(wrapper)

    def apply(self, obs: Any) -> Any:
        """Leaves the wrappers as they are."""
        for wrapper in self.wrappers:
            before = instance.save([wrapper], leave=[(0, "env")])
            obs = wrapper.observation(obs if isinstance(obs, dict | tuple) else np.asarray(obs))
            instance.load([wrapper], before)
        return obs


def _differ(trained: Any, untrained: Any) -> bool:
    obs, shown, own = trained.env.reset()[0], [], untrained.env
    untrained.env = trained.env  # a wrapper may read the task itself
    for wrapper in trained, untrained:
        with chance.aside(0):
            shown.append(pickle.dumps(wrapper.observation(copy.deepcopy(obs))))
    untrained.env = own
    return shown[0] != shown[1]
