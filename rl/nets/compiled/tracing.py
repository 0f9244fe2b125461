"""Turns a torch module into a table of layers, or says which operation it cannot."""

import math
import operator
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from rl.nets import noisy
from rl.nets.compiled.graph import Graph, Parameter, Program, Unsupported, Value

BATCH = 3
# These only move numbers about, so torch itself can apply them to the numbers' places.
_VIEWS = {"view", "reshape", "flatten", "unflatten", "permute", "transpose", "swapaxes", "movedim"}
_VIEWS |= {"squeeze", "unsqueeze", "contiguous", "getitem", "expand", "expand_as", "view_as"}
_SAME = {"float", "clone", "identity"}
_SELU = 1.6732632423543772, 1.0507009873554805
# Each module as a call of its function.
_MODULES: dict[type, tuple[str, str]] = {
    nn.Linear: ("linear", "weight bias"),
    nn.Conv2d: ("conv2d", "weight bias stride padding dilation groups padding_mode"),
    nn.LayerNorm: ("layer_norm", "normalized_shape weight bias eps"),
    nn.LeakyReLU: ("leaky_relu", "negative_slope"),
    nn.ELU: ("elu", "alpha"),
    nn.GELU: ("gelu", "approximate"),
    nn.Softplus: ("softplus", "beta threshold"),
    nn.Hardtanh: ("hardtanh", "min_val max_val"),
    nn.Flatten: ("flatten", "start_dim end_dim"),
    nn.Unflatten: ("unflatten", "dim unflattened_size"),
    nn.Dropout: ("dropout", "p"),
}
_MODULES |= {
    kind: (kind.__name__.lower(), "")
    for kind in (nn.ReLU, nn.ReLU6, nn.SELU, nn.SiLU, nn.Mish, nn.Tanh, nn.Sigmoid, nn.Identity)
}


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return noisy.is_noisy(module) or super().is_leaf_module(module, name)


def trace(module: nn.Module, shape: tuple[int, ...]) -> tuple[Graph, Program]:
    """The slots have the names that `module.named_parameters()` gives."""
    for name, layer in module.named_modules():
        hooks = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"
        if any(getattr(layer, kind) for kind in hooks):
            raise Unsupported(f"{name or 'it'} has a hook")
    root = nn.Sequential(module)  # which may be a single layer
    try:
        nodes = _Tracer().trace(root).nodes
    except Exception as error:
        raise Unsupported(f"its forward cannot be traced ({str(error).splitlines()[0]})") from None
    walk, results = _Walk(module, shape), dict[fx.Node, Any]()
    for node in nodes:
        args, keywords = fx.node.map_arg((node.args, node.kwargs), results.__getitem__)
        if node.op == "output":
            break
        if node.op == "placeholder":
            results[node] = walk.graph.input
        elif node.op == "get_attr":
            results[node] = operator.attrgetter(node.target)(root)
        elif node.op == "call_module":
            results[node] = walk.module(root.get_submodule(node.target), *args, **keywords)
        else:
            results[node] = walk.call(node.target, *args, **keywords)
    if not isinstance(args[0], Value):
        raise Unsupported("its output does not follow from its input")
    return walk.graph, walk.graph.finish(args[0])


class _Walk:
    """Its methods named after torch's functions take the same arguments."""

    def __init__(self, module: nn.Module, shape: tuple[int, ...]) -> None:
        self.graph = Graph(shape)
        self.names = {id(parameter): name for name, parameter in module.named_parameters()}

    def module(self, layer: nn.Module, x: Value, *more: Any, **keywords: Any) -> Value:
        if noisy.is_noisy(layer) and not (more or keywords):
            if not (found := noisy.factorised(layer)):
                raise Unsupported(f"its {type(layer).__name__} is not the factorised noisy layer")
            w, b, sigma_w, sigma_b = (self.parameter(layer.get_parameter(x)) for x in found[0])
            return self.graph.noisy(x, (w, b), (sigma_w, sigma_b), found[1])
        if type(layer) not in _MODULES:
            raise Unsupported(f"it uses {type(layer).__name__}")
        name, fields = _MODULES[type(layer)]
        return self.call(name, x, *(getattr(layer, field) for field in fields.split()))

    def call(self, target: Any, *args: Any, **keywords: Any) -> Any:
        name = (target if isinstance(target, str) else target.__name__).removesuffix("_")
        stand_ins = [_places(each) if isinstance(each, Value) else each for each in args]

        def in_torch() -> Any:
            if isinstance(target, str):
                return getattr(stand_ins[0], target)(*stand_ins[1:], **keywords)
            return target(*stand_ins, **keywords)

        if name in ("size", "dim") or (name == "getattr" and args[1] in ("shape", "ndim")):
            return in_torch()
        if all(
            isinstance(each, int | float | tuple | slice) and not isinstance(each, Value)
            for each in args
        ):
            return in_torch()  # arithmetic on sizes
        if name == "getattr":
            raise Unsupported(f"it reads a tensor's {args[1]}")
        if args and isinstance(args[0], Value) and name in _VIEWS:
            return _moved(args[0], in_torch(), name)
        if name in _SAME or (name == "dropout" and keywords.get("p", args[-1]) == 0):
            return args[0]
        keywords.pop("inplace", None)
        try:
            return getattr(self, f"_{name}")(*args, **keywords)
        except AttributeError, TypeError:
            raise Unsupported(f"it uses {name}") from None

    def parameter(self, tensor: Any) -> Any:
        if tensor is None:
            return None
        if id(tensor) not in self.names or not tensor.requires_grad:
            raise Unsupported("it has weights that are fixed or computed")
        return Parameter(self.names[id(tensor)], tuple(tensor.shape))

    def _linear(self, x: Value, weight: Any, bias: Any = None) -> Value:
        return self.graph.linear(x, self.parameter(weight), self.parameter(bias))

    def _conv2d(
        self,
        x: Value,
        weight: Any,
        bias: Any = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
    ) -> Value:
        if groups != 1 or padding_mode != "zeros" or x.places.ndim != 3:
            raise Unsupported("it uses a convolution with groups, or with padding other than zeros")
        stride, dilation = (tuple(np.broadcast_to(each, 2).tolist()) for each in (stride, dilation))
        if padding == "same":
            totals = [step * (size - 1) for step, size in zip(dilation, weight.shape[2:])]
        else:
            totals = (2 * np.broadcast_to(0 if padding == "valid" else padding, 2)).tolist()
        edges = [(total // 2, total - total // 2) for total in totals]
        return self.graph.conv(
            x, self.parameter(weight), self.parameter(bias), stride, edges, dilation
        )

    def _layer_norm(
        self,
        x: Value,
        normalized_shape: Any,
        weight: Any = None,
        bias: Any = None,
        eps: float = 1e-5,
    ) -> Value:
        gain, shift = self.parameter(weight), self.parameter(bias)
        return self.graph.norm(x, len(normalized_shape), gain, shift, eps)

    def _mean(self, x: Value, dim: Any = 0, keepdim: bool = False) -> Value:
        axes = sorted(axis % (x.places.ndim + 1) - 1 for axis in np.ravel(dim).tolist())
        if axes[0] < 0:
            raise Unsupported("it takes a mean over the batch")
        y = self.graph.mean(x, axes)
        return y._replace(places=np.expand_dims(y.places, tuple(axes))) if keepdim else y

    def _add(self, x: Any, y: Any, alpha: float = 1.0) -> Value:
        if not isinstance(x, Value):
            return self.graph.activation(y, "affine", alpha, _number(x))
        if not isinstance(y, Value):
            return self.graph.activation(x, "affine", 1.0, alpha * _number(y))
        return self.graph.add(x, y, alpha)

    def _sub(self, x: Any, y: Any) -> Value:
        return self._add(x, y, -1.0)

    def _mul(self, x: Any, y: Any) -> Value:
        x, y = (x, y) if isinstance(x, Value) else (y, x)
        return self.graph.activation(x, "affine", _number(y))

    def _truediv(self, x: Value, y: Any) -> Value:
        return self._mul(x, 1 / _number(y))

    _div = _truediv

    def _neg(self, x: Value) -> Value:
        return self._mul(x, -1.0)

    def _relu(self, x: Value) -> Value:
        return self.graph.activation(x, "relu")

    def _leaky_relu(self, x: Value, negative_slope: float = 0.01) -> Value:
        return self.graph.activation(x, "leaky_relu", negative_slope)

    def _elu(self, x: Value, alpha: float = 1.0) -> Value:
        return self.graph.activation(x, "elu", alpha, 1.0)

    def _selu(self, x: Value) -> Value:
        return self.graph.activation(x, "elu", *_SELU)

    def _gelu(self, x: Value, approximate: str = "none") -> Value:
        return self.graph.activation(x, "gelu" if approximate == "none" else "gelu_tanh")

    def _softplus(self, x: Value, beta: float = 1.0, threshold: float = 20.0) -> Value:
        return self.graph.activation(x, "softplus", beta, threshold)

    def _hardtanh(self, x: Value, min_val: float = -1.0, max_val: float = 1.0) -> Value:
        return self.graph.activation(x, "clamp", min_val, max_val)

    def _relu6(self, x: Value) -> Value:
        return self._hardtanh(x, 0.0, 6.0)

    def _tanh(self, x: Value) -> Value:
        return self.graph.activation(x, "tanh")

    def _sigmoid(self, x: Value) -> Value:
        return self.graph.activation(x, "sigmoid")

    def _silu(self, x: Value) -> Value:
        return self.graph.activation(x, "silu")

    def _mish(self, x: Value) -> Value:
        return self.graph.activation(x, "mish")


def _number(value: Any) -> float:
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise TypeError
    return value


def _places(x: Value) -> torch.Tensor:
    return torch.from_numpy(np.stack([x.places + example * x.size for example in range(BATCH)]))


def _moved(x: Value, places: torch.Tensor, name: str) -> Value:
    y = x._replace(places=places[0].numpy())
    if len(places) != BATCH or not torch.equal(_places(y), places) or y.places.max() >= x.size:
        raise Unsupported(f"its {name} mixes the examples of a batch")
    return y
