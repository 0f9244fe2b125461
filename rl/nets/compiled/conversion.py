"""Compiles a torch module. Nothing traced is trusted until it agrees with the module."""

import copy
import math
import pickle
import random
from typing import Any

import numpy as np
import torch
from torch import nn

from rl import chance, jit
from rl.core import Array
from rl.nets import noisy
from rl.nets.compiled.graph import Slot, Unsupported
from rl.nets.compiled.net import CompiledNet, make_net
from rl.nets.compiled.optimizers import Settings
from rl.nets.compiled.tracing import trace
from rl.nets.torch_net import attributes

BATCH = 11  # unlike any likely size of a layer, and enough for the code that training uses


def from_module(
    module: nn.Module, shape: tuple[int, ...], settings: Settings, rng: np.random.Generator
) -> CompiledNet:
    if any(
        each._backward_hooks or each._post_accumulate_grad_hooks for each in module.parameters()
    ):
        raise Unsupported("one of its weights has a hook")
    with chance.aside(0):
        generators = _generators()
        try:
            graph, program = trace(copy.deepcopy(module).eval(), shape)
            in_training = trace(copy.deepcopy(module).train(), shape)[1]
        except Unsupported:
            raise
        except Exception as error:  # such as a size that is written into its forward
            raise Unsupported(f"its forward cannot be followed ({error})") from None
        if _generators() != generators:
            raise Unsupported("its forward draws random numbers")
        if program.layers.tolist() != in_training.layers.tolist():
            raise Unsupported("it does something else in train mode")
        net = make_net(graph, program, settings, rng)
        for training in False, True:
            _check(net, graph.slots, copy.deepcopy(module).train(training), shape)
    _read_weights(module, graph.slots, net.weights)
    return net


def _generators() -> list[Any]:
    states = random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()
    return [pickle.dumps(each) for each in states]


def load_weights(module: nn.Module, weights: Array, slots: dict[str, Slot]) -> nn.Module:
    with torch.no_grad():
        for name, slot in slots.items():
            module.get_parameter(name).copy_(torch.from_numpy(slot.view(weights)))
    return module


def _read_weights(module: nn.Module, slots: dict[str, Slot], weights: Array) -> None:
    for name, slot in slots.items():
        slot.view(weights)[:] = module.get_parameter(name).numpy(force=True)


def _state(module: nn.Module) -> list[Any]:
    return [attributes(module), *(each.numpy().tobytes() for each in module.state_dict().values())]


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
    x = torch.randn(BATCH, *shape)
    compiled = jit.bind_methods(net, "forward", "backward")
    y, tape = compiled.forward(x.reshape(BATCH, -1).numpy().copy())
    before, expected = _state(module), module(x).reshape(BATCH, -1)
    if _state(module) != before:
        raise Unsupported("its forward changes its own attributes")
    if not _agree(y, expected):
        raise Unsupported("its traced layers give other outputs than it does")
    expected.backward(dy := torch.randn_like(expected))
    compiled.backward(tape, dy.numpy())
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
