"""The parts that DQN and PQN share, from the keys that choose them."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from rl.agents.deep import heads, own
from rl.agents.deep.losses import LOSSES
from rl.agents.deep.objective import Objective
from rl.agents.encode import is_image
from rl.core import Spec
from rl.errors import InputError
from rl.nets import plan
from rl.nets.backend import Request
from rl.nets.optimizers import OptimizerChoice

Atoms = Annotated[int, Meta(ge=2, le=10_000)]
Scale = Annotated[float, Meta(ge=1e-12, le=1e12)]
HeadChoice = Literal["mean", "categorical", "quantile"] | Callable[..., Any]
LossChoice = Literal["squared", "huber"] | Callable[..., Any]


def make_head(
    choice: Any, loss: Any, atoms: int, ends: tuple[Any, Any], grows: bool, supplied: dict[str, Any]
) -> Any:
    if choice == "mean":
        return heads.Mean(LOSSES[loss] if loss in LOSSES else own.loss(loss, supplied))
    if choice == "quantile":
        return heads.Quantile(atoms)
    if choice != "categorical":
        return own.head(choice, supplied)
    if None in ends or ends[0] >= ends[1]:
        raise InputError("the categorical head needs an agent.v_min below its agent.v_max")
    return heads.Categorical(np.linspace(*ends, atoms, dtype=np.float32), atoms, grows, np.zeros(2))


def request(
    spec: Spec,
    inputs: int,
    objective: Objective,
    network: Callable[..., Any] | plan.Options,
    optimizer: OptimizerChoice,
    max_norm: float | None,
    init_std: float | None,
    device: str,
) -> Request:
    """For the user's network, or for the default one with these options."""
    outputs = (spec.n_actions + objective.dueling) * objective.head.width
    shape = spec.shape or (inputs,)
    layers: Any = network
    if isinstance(network, plan.Options) and is_image(spec):
        layers = plan.conv_net(shape, outputs, network)
    elif isinstance(network, plan.Options):
        layers, shape = plan.mlp(inputs, outputs, network), (inputs,)
    return Request(layers, shape, outputs, optimizer, max_norm or math.inf, init_std, device)
