"""Runs a table of layers forwards and backwards. The table is data, so this compiles only once.

Every value that a batch gives rise to lies on one *tape*, and its gradient on a second.
"""

from typing import Any

import numpy as np

from rl.core import Array
from rl.jit import kernel, optional_kernel
from rl.jit.matmul import linear, matmul, matmul_transposed, transpose, transposed_matmul
from rl.jit.vector import borrowed, copy, f32, flat, matrix, mean
from rl.nets.compiled.activations import activate
from rl.nets.compiled.norm import norm, norm_back

LINEAR, GATHER, NORM, ACTIVATION, ADD, MEAN = range(6)
NONE = -1
LAYER = np.dtype(
    [
        ("kind", "i8"),
        ("source", "i8"),  # places on the tape, in floats for each example
        ("other", "i8"),  # a sum's second term, an activation's slopes, a transposition's columns
        ("target", "i8"),
        ("rows", "i8"),  # in each example; each has `inputs` numbers and gives `outputs`
        ("inputs", "i8"),
        ("outputs", "i8"),
        ("weights", "i8"),  # places in the weights; a gather's in the indices; an activation's kind
        ("bias", "i8"),
        ("a", "f4"),  # a norm's ε, a sum's factor, an activation's constants
        ("b", "f4"),
        ("relu", "?"),  # whether one is part of this linear layer or norm
        ("adds", "?"),  # whether a later layer has begun the source's gradient
        ("adds_other", "?"),
        ("flows", "?"),  # whether any weight lies before it
    ],
    align=True,
)
ZERO, ONE, NO_FLOOR = f32(0), f32(1), f32(-np.inf)


@kernel
def _vector(array: Array, start: int, size: int) -> Array:
    return array[start : start + size] if start != NONE else array[:0]


@kernel
def forward(layers: Array, indices: Array, weights: Array, tape: Array, n: int) -> None:
    """Fills the tape, which begins with the inputs of `n` examples."""
    tape = borrowed(tape)
    for layer in layers:
        rows, inputs, outputs = n * layer["rows"], layer["inputs"], layer["outputs"]
        x = matrix(tape, n * layer["source"], rows, inputs)
        y = matrix(tape, n * layer["target"], rows, outputs)
        kind, at = layer["kind"], layer["weights"]
        floor = ZERO if layer["relu"] else NO_FLOOR
        if kind == LINEAR:
            bias = _vector(weights, layer["bias"], outputs)
            linear(x, matrix(weights, at, inputs, outputs), bias, floor, y, layer["flows"])
        elif kind == GATHER and layer["other"]:
            _transpose_each(x, layer["other"], y)
        elif kind == GATHER:
            _gather(x, indices[at : at + outputs], y)
        elif kind == NORM:
            gain, bias = _vector(weights, at, inputs), _vector(weights, layer["bias"], inputs)
            norm(x, gain, bias, layer["a"], floor, y)
        elif kind == MEAN:
            _means(x, y)
        elif kind == ADD:
            _add(flat(x), ONE, flat(y), False)
            _add(_vector(tape, n * layer["other"], x.size), layer["a"], flat(y), True)
        else:
            slopes = _vector(tape, n * layer["other"], x.size)
            activate(at, flat(x), layer["a"], layer["b"], flat(y), slopes)


@kernel
def backward(
    layers: Array, indices: Array, weights: Array, tape: Array, back: Array, n: int, gradient: Array
) -> None:
    """Fills `gradient`. `back` is like the tape, and holds the loss's gradient at the outputs."""
    tape, back = borrowed(tape), borrowed(back)
    for k in range(len(layers) - 1, -1, -1):
        layer = layers[k]
        rows, inputs, outputs = n * layer["rows"], layer["inputs"], layer["outputs"]
        x = matrix(tape, n * layer["source"], rows, inputs)
        dy = matrix(back, n * layer["target"], rows, outputs)
        total = matrix(back, n * layer["source"], rows, inputs)
        dx = np.empty((rows, inputs), f32) if layer["adds"] else total
        kind, at = layer["kind"], layer["weights"]
        if layer["relu"]:
            _relu_back(_vector(tape, n * layer["target"], dy.size), flat(dy))
        if kind == LINEAR:
            _linear_back(layer, x, weights, dy, dx, gradient)
        elif kind == NORM:
            to = _vector(gradient, at, inputs), _vector(gradient, layer["bias"], inputs)
            norm_back(x, _vector(weights, at, inputs), layer["a"], dy, dx, to[0], to[1])
        elif not layer["flows"]:
            continue
        elif kind == GATHER and layer["other"]:
            _transpose_each(dy, inputs // layer["other"], dx)
        elif kind == GATHER:
            _scatter(dy, indices[at : at + outputs], dx)
        elif kind == MEAN:
            _means_back(dy, dx)
        elif kind == ADD:
            _add(flat(dy), ONE, flat(dx), False)
        else:
            _multiply(flat(dy), _vector(tape, n * layer["other"], x.size), flat(dx))
        if layer["adds"]:
            _add(flat(dx), ONE, flat(total), True)
        if kind == ADD:
            second = _vector(back, n * layer["other"], x.size)
            _add(flat(dy), layer["a"], second, layer["adds_other"])


@kernel
def _relu_back(y: Array, dy: Array) -> None:
    for i in range(len(y)):
        dy[i] *= f32(y[i] > ZERO)  # a choice would become a masked store, which is slow


@kernel
def _linear_back(
    layer: Any, x: Array, weights: Array, dy: Array, dx: Array, gradient: Array
) -> None:
    at, inputs, outputs = layer["weights"], layer["inputs"], layer["outputs"]
    d_weights = matrix(gradient, at, inputs, outputs)
    if layer["flows"]:  # first, while d_weights is spare
        matmul_transposed(dy, matrix(weights, at, inputs, outputs), dx, d_weights)
    transposed_matmul(x, dy, d_weights)
    if layer["bias"] != NONE:
        ones = np.ones((1, len(dy)), f32)
        matmul(ones, dy, gradient[:0], NO_FLOOR, matrix(gradient, layer["bias"], 1, outputs))


@optional_kernel
def _add(x: Array, factor: f32, total: Array, begun: bool) -> None:
    for i in range(len(x)):
        total[i] = total[i] + factor * x[i] if begun else factor * x[i]


@optional_kernel
def _multiply(a: Array, b: Array, product: Array) -> None:
    for i in range(len(a)):
        product[i] = a[i] * b[i]


@optional_kernel
def _transpose_each(x: Array, columns: int, y: Array) -> None:
    rows = x.shape[1] // columns
    for i in range(len(x)):
        transpose(matrix(x[i], 0, rows, columns), matrix(y[i], 0, columns, rows))


@optional_kernel
def _gather(x: Array, index: Array, y: Array) -> None:
    """An index past the end stands for padding."""
    padded, n = np.zeros(x.shape[1] + 1, f32), len(index)
    for i in range(len(x)):
        copy(x[i], padded)
        for four in range(n // 4):  # twice as fast as one at a time
            j = 4 * four
            y[i, j], y[i, j + 1] = padded[index[j]], padded[index[j + 1]]
            y[i, j + 2], y[i, j + 3] = padded[index[j + 2]], padded[index[j + 3]]
        for j in range(n - n % 4, n):
            y[i, j] = padded[index[j]]


@optional_kernel
def _scatter(dy: Array, index: Array, dx: Array) -> None:
    for i in range(len(dx)):
        padded = np.zeros(dx.shape[1] + 1, f32)
        for j in range(len(index)):
            padded[index[j]] += dy[i, j]
        copy(padded[:-1], dx[i])


@optional_kernel
def _means(x: Array, y: Array) -> None:
    for i in range(len(x)):
        y[i, 0] = mean(x[i])


@optional_kernel
def _means_back(dy: Array, dx: Array) -> None:
    for i in range(len(dx)):
        for j in range(dx.shape[1]):
            dx[i, j] = dy[i, 0] / f32(dx.shape[1])
