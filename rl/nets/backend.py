"""Chooses how a network runs: compiled if it can be, and otherwise in torch."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np

from rl.core import Array
from rl.errors import InputError
from rl.nets import optimizers
from rl.nets.compiled.graph import Unsupported
from rl.nets.compiled.optimizers import Settings
from rl.nets.compiled.planned import from_plan
from rl.nets.plan import MAX_WEIGHTS, Plan

Backend = Literal["auto", "fused", "torch"]


class Network(Protocol):
    """With its optimizer. Takes and returns float32 arrays with a row for each example."""

    def is_noisy(self) -> bool: ...

    def draw_noise(self) -> None: ...

    def predict(self, x: Array, noisy: bool) -> Array: ...

    def forward(self, x: Array) -> tuple[Array, Any]:
        """The outputs with noise, and a tape for `backward`."""

    def backward(self, tape: Any, dy: Array) -> None:
        """Finds the gradient, given the loss's gradient at the outputs."""

    def flat_gradient(self) -> Array:
        """The latest, before any clipping."""

    def step(self, lr: float) -> None: ...

    def polyak_update(self, source: Any, tau: float) -> None:
        """Move the share `tau` of the way to the source's weights."""

    def clone(self) -> Self: ...


class Request(NamedTuple):
    network: Plan | Callable[..., Any]  # a default one, or the user's
    shape: tuple[int, ...]
    outputs: int
    optimizer: optimizers.OptimizerChoice
    max_norm: float
    init_std: float | None
    device: str


def build_network(request: Request, backend: Backend, rng: np.random.Generator) -> Network:
    network, module = request.network, None
    if not isinstance(network, Plan):
        from rl.nets.torch_net import build_module

        module = build_module(network, request.shape, request.outputs, request.init_std)
    elif network.n_weights > MAX_WEIGHTS:
        raise InputError(
            f"agent.hidden gives {network.n_weights:,} weights; the limit is {MAX_WEIGHTS:,}"
        )
    if backend == "torch" or (backend == "auto" and request.device != "cpu"):
        return _in_torch(request, module, rng, None)
    try:
        return _compiled(request, module, rng)
    except Unsupported as reason:
        if backend == "fused":
            raise InputError(f"agent.backend=fused cannot compile the network: {reason}") from None
        return _in_torch(request, module, rng, f"the network runs in torch, because {reason}")


def _compiled(request: Request, module: Any, rng: np.random.Generator) -> Network:
    if request.device != "cpu":
        raise Unsupported(f"device is {request.device}")
    settings = optimizers.settings(request.optimizer)._replace(max_norm=float(request.max_norm))
    if isinstance(request.network, Plan):
        return from_plan(request.network, settings, rng, request.init_std)[0]
    from rl.nets.compiled.conversion import from_module

    return from_module(module, request.shape, settings, rng)


def _in_torch(request: Request, module: Any, rng: np.random.Generator, why: str | None) -> Network:
    from rl.nets import modules, torch_net
    from rl.nets.compiled.conversion import load_weights

    torch_net.check_device(request.device)
    if isinstance(request.network, Plan):  # with the weights that it would have had compiled
        net, slots = from_plan(request.network, Settings(), rng, request.init_std)
        module = load_weights(modules.from_plan(request.network), net.weights, slots)
    options = optimizers.in_torch(request.optimizer), request.max_norm, request.device, why
    return torch_net.TorchNet(module, request.shape, *options)
