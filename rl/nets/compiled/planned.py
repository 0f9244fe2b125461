"""A default network's table and first weights, made without importing torch."""

import math

import numpy as np

from rl.nets.compiled.graph import Graph, Parameter, Slot, Value
from rl.nets.compiled.net import CompiledNet, make_net
from rl.nets.compiled.optimizers import Settings
from rl.nets.plan import Layer, Plan, arrange

_CONSTANTS = {"leaky_relu": (0.01, 0.0), "elu": (1.0, 1.0)}  # torch's defaults


def from_plan(
    plan: Plan, settings: Settings, rng: np.random.Generator, init_std: float | None
) -> tuple[CompiledNet, dict[str, Slot]]:
    """Weights start as torch's do, or from N(0, init_std). They have the torch module's names."""
    graph, image = Graph(plan.shape), len(plan.shape) > 1
    x = graph.input
    x = x._replace(places=arrange(x.places, plan.shape)[0]) if image else x
    named = {f"layers.{i}" if image else str(i): layer for i, layer in enumerate(plan.layers)}
    for name, layer in named.items():
        x = _add(graph, x, name, layer)
    net = make_net(graph, graph.finish(x), settings, rng)
    for full_name, slot in graph.slots.items():
        name, _, role = full_name.rpartition(".")
        layer, values = named[name], slot.view(net.weights)
        bound = 1 / math.sqrt(layer.inputs * layer.size**2)
        if layer.kind.endswith("norm"):
            values[:] = role == "weight"
        elif role.endswith("sigma"):
            values[:] = layer.noise * bound
        elif role.startswith("weight") and init_std is not None:
            values[:] = rng.normal(0, init_std, slot.shape)
        else:
            values[:] = rng.uniform(-bound, bound, slot.shape)
    return net, graph.slots


def _add(graph: Graph, x: Value, name: str, layer: Layer) -> Value:
    def pair(*shape: int, suffix: str = "") -> tuple[Parameter, Parameter]:
        weight = Parameter(f"{name}.weight{suffix}", shape)
        return weight, Parameter(f"{name}.bias{suffix}", shape[:1])

    sizes = layer.outputs, layer.inputs
    match layer.kind:
        case "linear" if layer.noise:
            return graph.noisy(x, pair(*sizes, suffix="_mu"), pair(*sizes, suffix="_sigma"), False)
        case "linear":
            return graph.linear(x, *pair(*sizes))
        case "conv":
            weight, bias = pair(*sizes, layer.size, layer.size)
            return graph.conv(x, weight, bias, (layer.stride,) * 2, [(0, 0)] * 2)
        case "norm" | "channel_norm":
            x = graph.norm(
                x._replace(places=np.moveaxis(x.places, 0, -1)), 1, *pair(layer.inputs), 1e-5
            )
            return x._replace(places=np.moveaxis(x.places, -1, 0))
        case "flatten":
            return x._replace(places=x.places.ravel())
    return graph.activation(x, layer.kind, *_CONSTANTS.get(layer.kind, ()))
