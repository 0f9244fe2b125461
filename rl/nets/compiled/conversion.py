"""Between torch and the compiled backend. Nothing converted is trusted until it agrees."""

import copy
import inspect
import math
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
import torch
from torch import nn

from rl.core import Array
from rl.errors import InputError
from rl.nets import noisy
from rl.nets.compiled.graph import Slot, Unsupported
from rl.nets.compiled.net import CompiledNet, make_net
from rl.nets.compiled.optimizers import ADAM, RADAM, RMSPROP, SGD, Settings
from rl.nets.compiled.tracing import trace

_KINDS = {
    torch.optim.Adam: ADAM,
    torch.optim.AdamW: ADAM,
    torch.optim.RAdam: RADAM,
    torch.optim.RMSprop: RMSPROP,
    torch.optim.SGD: SGD,
}
_HOW_TORCH_RUNS_IT = {"foreach", "fused", "capturable", "differentiable"}


def from_optimizer(optimizer: Callable[..., Any]) -> Settings:
    """`optimizer` is a class, or a call of one that its config has left open."""
    cls: Any = getattr(optimizer, "func", optimizer)
    if cls not in _KINDS:
        raise Unsupported(f"its optimizer is {getattr(cls, '__name__', cls)}")
    given = getattr(optimizer, "keywords", {})
    wanted = inspect.signature(cls).parameters
    if strange := given.keys() - wanted.keys():
        raise InputError(f"agent.optimizer.{min(strange)}: {cls.__name__} has no such option")
    options = {name: each.default for name, each in wanted.items()} | given
    options |= {"kind": _KINDS[cls]} | (
        {"decoupled_weight_decay": True} if cls is torch.optim.AdamW else {}
    )
    if unknown := given.keys() - {*Settings._fields, *_HOW_TORCH_RUNS_IT, "lr", "betas"}:
        raise Unsupported(f"its optimizer has the option {min(unknown)}")
    options["beta1"], options["beta2"] = options.get("betas", (0.0, 0.0))
    checked = {}
    for name, kind in Settings.__annotations__.items():
        try:
            checked[name] = msgspec.convert(options.get(name, getattr(Settings(), name)), kind)
        except msgspec.ValidationError as error:
            raise InputError(f"agent.optimizer.{name}={options[name]}: {error}") from None
    settings = Settings(**checked)
    if settings.nesterov and (settings.dampening or not settings.momentum):
        raise InputError("agent.optimizer.nesterov needs a momentum, and no dampening")
    return settings


def from_module(
    module: nn.Module, shape: tuple[int, ...], settings: Settings, rng: np.random.Generator
) -> CompiledNet:
    before = _plain_attributes(module)
    try:
        graph, program = trace(copy.deepcopy(module).eval(), shape)
    except Unsupported:
        raise
    except Exception as error:  # such as a size that is written into its forward
        raise Unsupported(f"its forward cannot be followed ({error})") from None
    net = make_net(graph, program, settings, rng)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        for training in False, True:
            probe = copy.deepcopy(module).train(training)
            _check(net, graph.slots, probe, shape)
            if _plain_attributes(probe) != before:
                raise Unsupported("its forward changes its own attributes")
    _read_weights(module, graph.slots, net.weights)
    return net


def load_weights(module: nn.Module, weights: Array, slots: dict[str, Slot]) -> nn.Module:
    with torch.no_grad():
        for name, slot in slots.items():
            module.get_parameter(name).copy_(torch.from_numpy(slot.view(weights)))
    return module


def _read_weights(module: nn.Module, slots: dict[str, Slot], weights: Array) -> None:
    for name, slot in slots.items():
        slot.view(weights)[:] = module.get_parameter(name).numpy(force=True)


def _plain_attributes(module: nn.Module) -> list[Any]:
    items = (item for layer in module.modules() for item in vars(layer).items())
    return [(k, x) for k, x in items if isinstance(x, int | float) and k != "training"]


def _check(
    net: CompiledNet, slots: dict[str, Slot], module: nn.Module, shape: tuple[int, ...]
) -> None:
    for layer in filter(noisy.is_noisy, module.modules()):
        layer.eval()
    with torch.no_grad():  # so that a layer that starts at 0 hides nothing
        for parameter in module.parameters():
            fan_in = math.prod(parameter.shape[1:])
            parameter.add_(torch.randn_like(parameter), alpha=0.3 / math.sqrt(fan_in))
    _read_weights(module, slots, net.weights)
    net.perturbed[:] = net.weights
    x = torch.randn(5, *shape)
    y, tape = net.forward(x.reshape(5, -1).numpy().copy())
    expected = module(x).reshape(5, -1)
    if not _agree(y, expected):
        raise Unsupported("its traced layers give other outputs than it does")
    expected.backward(dy := torch.randn_like(expected))
    net.backward(tape, dy.numpy())
    gradient = np.zeros_like(net.gradient)
    for name, slot in slots.items():
        if (found := module.get_parameter(name).grad) is not None:
            slot.view(gradient)[:] = found.numpy()
    if not _agree(net.gradient, torch.from_numpy(gradient)):
        raise Unsupported("its traced layers give other gradients than it does")


def _agree(ours: Array, theirs: torch.Tensor) -> bool:
    """In the norm, since a ReLU at the very edge may fall on the other side."""
    expected = theirs.numpy(force=True)
    return ours.shape == expected.shape and bool(
        np.linalg.norm(ours - expected) <= 2e-3 * np.linalg.norm(expected)
    )
