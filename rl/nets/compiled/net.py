"""The fused Q-function: a ReLU network and Adam, compiled. It matches torch update by update."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rl.core import Array
from rl.jit import kernel, part
from rl.jit.matmul import aligned, matmul

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
f32 = np.float32
ZERO, TINY = f32(0), f32(1e-30)


@kernel
def _matrix(flat: Array, start: int, rows: int, columns: int) -> Array:
    return flat[start : start + rows * columns].reshape(rows, columns)


@kernel
def _forward(weights: Array, sizes: Array, x: Array) -> tuple[Array, Array]:
    """The outputs, and a tape of every layer's activations after the input's."""
    n, at, taped = len(x), 0, 0
    tape = np.empty(n * sizes[1:].sum(), f32)
    for layer in range(1, len(sizes)):
        inputs, outputs = sizes[layer - 1], sizes[layer]
        y = _matrix(tape, taped, n, outputs)
        matmul(x, _matrix(weights, at, inputs, outputs), y)
        at, taped = at + inputs * outputs, taped + y.size
        bias, floor = weights[at : at + outputs], ZERO if layer < len(sizes) - 1 else f32(-np.inf)
        for i in range(n):
            for j in range(outputs):
                value = y[i, j] + bias[j]
                y[i, j] = floor if value < floor else value  # lets NaN through
        x, at = y, at + outputs
    return x, tape


@kernel
def _backward(weights: Array, sizes: Array, x: Array, tape: Array, dy: Array, grad: Array) -> None:
    n, at, taped = len(x), len(weights), len(tape) - dy.size
    for layer in range(len(sizes) - 1, 0, -1):
        inputs, outputs = sizes[layer - 1], sizes[layer]
        bias = grad[at - outputs : at]
        bias[:] = 0
        for i in range(n):
            for j in range(outputs):
                bias[j] += dy[i, j]
        at, taped = at - (inputs + 1) * outputs, taped - n * inputs
        below = _matrix(tape, taped, n, inputs) if layer > 1 else x
        matmul(below.T, dy, _matrix(grad, at, inputs, outputs))
        if layer > 1:
            dy = np.dot(dy, _matrix(weights, at, inputs, outputs).T)
            for i in range(n):
                for j in range(inputs):
                    dy[i, j] = dy[i, j] if below[i, j] > 0 else ZERO


@kernel
def _adam(weights: Array, grad: Array, moments: Array, t: int, lr: float, max_norm: float) -> None:
    scale = f32(1)
    if max_norm < np.inf:
        scale = f32(min(1.0, max_norm / (math.sqrt(np.dot(grad, grad)) + 1e-6)))
    root = math.sqrt(1 - BETA2 ** float(t))
    rate, epsilon = f32(lr * root / (1 - BETA1 ** float(t))), f32(EPSILON * root)
    means, squares = moments[0], moments[1]
    for i in range(len(weights)):
        g = grad[i] * scale
        mean = f32(BETA1) * means[i] + f32(1 - BETA1) * g
        square = f32(BETA2) * squares[i] + f32(1 - BETA2) * g * g
        # A dead unit's moments would decay into denormals, which are slow.
        means[i] = mean = ZERO if abs(mean) < TINY else mean
        squares[i] = square = ZERO if square < TINY else square
        weights[i] -= rate * mean / (np.sqrt(square) + epsilon)


@kernel
def _blend(weights: Array, source: Array, tau: float) -> None:
    for i in range(len(weights)):
        weights[i] = f32(1 - tau) * weights[i] + f32(tau) * source[i]


@part
class Mlp(NamedTuple):
    weights: Array  # for each layer, its (inputs, outputs) matrix and then its biases
    sizes: Array
    grad: Array
    moments: Array
    updates: Array
    max_norm: float

    def predict(self, x: Array) -> Array:
        return _forward(self.weights, self.sizes, x)[0]

    def forward(self, x: Array) -> tuple[Array, tuple[Array, Array]]:
        q, tape = _forward(self.weights, self.sizes, x)
        return q, (x, tape)

    def descend(self, tape: tuple[Array, Array], dq: Array, lr: float) -> None:
        _backward(self.weights, self.sizes, tape[0], tape[1], dq, self.grad)
        self.updates[0] += 1
        _adam(self.weights, self.grad, self.moments, self.updates[0], lr, self.max_norm)

    def follow(self, source: "Mlp", tau: float) -> None:
        _blend(self.weights, source.weights, tau)

    def clone(self) -> "Mlp":
        """For a target network, which shares all but the weights and is never trained."""
        weights = aligned(len(self.weights))
        weights[:] = self.weights
        return self._replace(weights=weights)

    def layers(self) -> list[tuple[Array, Array]]:
        """Views of each layer's weight and bias, shaped as torch shapes them."""
        layers, rest = [], self.weights
        for inputs, outputs in pairwise(self.sizes):
            matrix, bias, rest = np.split(rest, [inputs * outputs, (inputs + 1) * outputs])
            layers.append((matrix.reshape(inputs, outputs).T, bias))
        return layers


def make_mlp(
    sizes: Sequence[int], rng: np.random.Generator, init_std: float | None, max_norm: float
) -> Mlp:
    """Weights start as torch's do, or from N(0, init_std)."""
    n = sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))
    arrays = aligned(n), np.array(sizes), aligned(n), aligned(2 * n).reshape(2, n)
    mlp = Mlp(*arrays, np.zeros(1, np.int64), max_norm)
    for weight, bias in mlp.layers():
        bound = 1 / math.sqrt(weight.shape[1])
        weight[:] = rng.uniform(-bound, bound, weight.shape)
        bias[:] = rng.uniform(-bound, bound, bias.shape)
        if init_std is not None:
            weight[:] = rng.normal(0, init_std, weight.shape)
    return mlp
