"""The optimizers that have a name, which the compiled backend runs without importing torch."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from rl.nets.compiled.optimizers import RADAM, RMSPROP, Settings

OptimizerChoice = Literal["adam", "radam", "centered_rmsprop"] | Callable[..., Any] | None
_CENTERED: dict[str, Any] = {"alpha": 0.95, "eps": 0.01, "centered": True}  # as in Mnih et al. 2015


def settings(choice: OptimizerChoice) -> Settings:
    if callable(choice):
        from rl.nets.compiled.torch_optimizers import from_optimizer

        return from_optimizer(choice)
    rmsprop = Settings(RMSPROP)._replace(**_CENTERED)
    return {"radam": Settings(RADAM), "centered_rmsprop": rmsprop}.get(str(choice), Settings())


def in_torch(choice: OptimizerChoice) -> Callable[..., Any] | None:
    """None stands for Adam."""
    from torch import optim

    rmsprop = partial(optim.RMSprop, **_CENTERED)
    named: dict[str, Any] = {"radam": optim.RAdam, "centered_rmsprop": rmsprop}
    return choice if callable(choice) else named.get(str(choice))
