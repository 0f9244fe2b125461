"""Builds a table of layers, one operation at a time.

A value knows where each of its numbers lies on the tape, so a reshape or a permute costs nothing.
"""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rl.core import Array
from rl.jit import part
from rl.jit.vector import read_only
from rl.nets.compiled import activations
from rl.nets.compiled.layers import ACTIVATION, ADD, GATHER, LAYER, LINEAR, MEAN, NONE, NORM
from rl.nets.compiled.noise import NOISY


class Unsupported(Exception):
    """Why a network must run in torch."""


class Value(NamedTuple):
    start: int  # on the tape
    size: int
    places: Array  # in the shape that torch gives one example: each number's place after `start`


class Slot(NamedTuple):
    """Where one of torch's parameters lies in the flat weights."""

    start: int
    shape: tuple[int, ...]
    transposed: bool  # its first axis, the outputs, is stored last

    def view(self, weights: Array) -> Array:
        block = weights[self.start : self.start + math.prod(self.shape)]
        if not self.transposed:
            return block.reshape(self.shape)
        return np.moveaxis(block.reshape(*self.shape[1:], self.shape[0]), -1, 0)


class Parameter(NamedTuple):
    name: str
    shape: tuple[int, ...]


Pair = tuple[Parameter, Parameter]  # a weight and a bias


@part
class Program(NamedTuple):
    layers: Array
    indices: Array
    noisy: Array
    width: int  # of the tape, for each example
    outputs: int


class Graph:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.slots: dict[str, Slot] = {}
        self.n_weights = self.n_noise = self._width = 0
        self._layers: list[dict[str, Any]] = []
        self._indices: list[Array] = [np.zeros(0, int)]
        self._noisy: list[tuple[int, ...]] = []
        self.input = self._value(shape)

    def linear(self, x: Value, weight: Parameter, bias: Parameter | None) -> Value:
        *rows, inputs = x.places.shape
        if inputs != math.prod(weight.shape[1:]):
            raise Unsupported(f"{weight.name} does not fit its input")
        places = {"weights": self._slot(weight, True), "bias": self._slot(bias)}
        return self._apply(LINEAR, x, len(rows), weight.shape[:1], **places)

    def noisy(self, x: Value, mu: Pair, sigma: Pair, own_bias_noise: bool) -> Value:
        first, (outputs, inputs) = self.n_weights, mu[0].shape
        y, second = self.linear(x, *mu), self._slot(sigma[0], True)
        self._slot(sigma[1])
        bias_noise = self.n_noise + inputs + outputs * own_bias_noise
        self._noisy.append((first, second, inputs, outputs, self.n_noise, bias_noise))
        self.n_noise = bias_noise + outputs
        return y

    def conv(
        self,
        x: Value,
        weight: Parameter,
        bias: Parameter | None,
        stride: tuple[int, ...],
        padding: list[tuple[int, int]],
        dilation: tuple[int, ...] = (1, 1),
    ) -> Value:
        """A linear layer on each patch of a (channels, height, width) image."""
        padded = np.pad(x.places, [(0, 0), *padding], constant_values=x.size)
        reach = [(size - 1) * step + 1 for size, step in zip(weight.shape[2:], dilation)]
        patches = sliding_window_view(padded, reach, (1, 2))
        patches = patches[:, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
        patches = np.moveaxis(patches, 0, 2).reshape(*patches.shape[1:3], -1)
        y = self.linear(x._replace(places=patches), weight, bias)
        return y._replace(places=np.moveaxis(y.places, -1, 0))

    def norm(
        self, x: Value, axes: int, gain: Parameter | None, bias: Parameter | None, epsilon: float
    ) -> Value:
        """Over the last few axes."""
        places = {"weights": self._slot(gain), "bias": self._slot(bias)}
        return self._apply(
            NORM, x, x.places.ndim - axes, x.places.shape[-axes:], a=epsilon, **places
        )

    def mean(self, x: Value, axes: list[int]) -> Value:
        last = x._replace(places=np.moveaxis(x.places, axes, range(-len(axes), 0)))
        return self._apply(MEAN, last, x.places.ndim - len(axes), ())

    def activation(self, x: Value, name: str, a: float = 0.0, b: float = 0.0) -> Value:
        kind = activations.NAMES.index("leaky_relu" if name == "relu" else name)
        whole, slopes = x._replace(places=np.arange(x.size)), self._value((x.size,)).start
        y = self._apply(ACTIVATION, whole, 0, (x.size,), weights=kind, other=slopes, a=a, b=b)
        return y._replace(places=x.places)

    def add(self, x: Value, y: Value, factor: float = 1.0) -> Value:
        """x + factor × y"""
        places = np.broadcast_arrays(x.places, y.places)
        if x.size == y.size and np.array_equal(places[0], places[1]):  # so any order will do
            order, places = places[0], [np.arange(x.size)] * 2  # type: ignore[assignment]
        else:
            order = None
        other = self._in_order(y._replace(places=places[1])).start
        z = self._apply(
            ADD, x._replace(places=places[0]), 0, places[0].shape, other=other, a=factor
        )
        return z if order is None else z._replace(places=order)

    def finish(self, y: Value) -> Program:
        y, layers = self._in_order(y), []
        needed = Counter([y.start])
        for layer in reversed(self._layers):  # without those that lead nowhere
            if not needed[layer["target"]] and layer["kind"] in (LINEAR, NORM):
                raise Unsupported("one of its layers has no part in its output")
            if needed[layer["target"]]:
                layer["adds"] = needed[layer["source"]] > 0
                needed[layer["source"]] += 1
                if layer["kind"] == ADD:
                    layer["adds_other"] = needed[layer["other"]] > 0
                    needed[layer["other"]] += 1
                layers.append(layer)
        layers, learned = _fuse_relus(layers[::-1], needed), set[int]()
        for layer in layers:
            sources = (
                {layer["source"], layer["other"]} if layer["kind"] == ADD else {layer["source"]}
            )
            layer["flows"] = bool(sources & learned)
            if layer["flows"] or layer["kind"] in (LINEAR, NORM):
                learned.add(layer["target"])
        if not learned:
            raise Unsupported("it has no layer with weights")
        table = np.array(
            [tuple(x.get(name, 0) for name in LAYER.names or ()) for x in layers], LAYER
        )
        indices = read_only(np.concatenate(self._indices).astype(np.uint32))
        noisy = read_only(np.array(self._noisy, NOISY))
        return Program(read_only(table), indices, noisy, self._width, y.size)

    def _value(self, shape: tuple[int, ...]) -> Value:
        size = math.prod(shape)
        start, self._width = self._width, self._width + -(-size // 16) * 16
        return Value(start, size, np.arange(size).reshape(shape))

    def _slot(self, parameter: Parameter | None, transposed: bool = False) -> int:
        if parameter is None:
            return NONE
        if parameter.name in self.slots:
            raise Unsupported(f"it uses {parameter.name} twice")
        self.slots[parameter.name] = slot = Slot(self.n_weights, parameter.shape, transposed)
        self.n_weights += math.prod(parameter.shape)
        return slot.start

    def _in_order(self, x: Value) -> Value:
        if np.array_equal(x.places.ravel(), np.arange(x.size)):
            return x
        y, at = self._value(x.places.shape), sum(map(len, self._indices))
        self._indices.append(x.places.ravel())
        sizes = {"rows": 1, "inputs": x.size, "outputs": y.size, "weights": at}
        sizes["other"] = _transposed_columns(x)
        self._layers.append({"kind": GATHER, "source": x.start, "target": y.start, **sizes})
        return y

    def _apply(self, kind: int, x: Value, lead: int, shape: tuple[int, ...], **more: Any) -> Value:
        """A layer that turns all but the `lead` first axes into `shape`."""
        x = self._in_order(x)
        y, rows = self._value(x.places.shape[:lead] + shape), math.prod(x.places.shape[:lead])
        sizes = {"rows": rows, "inputs": x.size // rows, "outputs": y.size // rows}
        self._layers.append({"kind": kind, "source": x.start, "target": y.start, **sizes, **more})
        return y


def _transposed_columns(x: Value) -> int:
    """The columns of the matrix that gathering only transposes, as in a flatten; or else 0."""
    places = x.places.ravel()
    columns = int(places[1]) if len(places) == x.size > 1 else 0
    if columns < 1 or x.size % columns:
        return 0
    return columns * np.array_equal(places, np.arange(x.size).reshape(-1, columns).T.ravel())


def _fuse_relus(layers: list[dict[str, Any]], readers: Counter[int]) -> list[dict[str, Any]]:
    fused: list[dict[str, Any]] = []
    for layer in layers:
        relu = layer["kind"] == ACTIVATION and (layer["weights"], layer["a"]) == (0, 0)
        follows = fused and fused[-1]["target"] == layer["source"] and readers[layer["source"]] == 1
        if relu and follows and fused[-1]["kind"] in (LINEAR, NORM):
            fused[-1] |= {"target": layer["target"], "relu": True}
        else:
            fused.append(layer)
    return fused
