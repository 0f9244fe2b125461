"""Layer normalisation.

Each stage covers all rows before the next begins. Else a short row would spend most of its time
waiting for its own divisions.
"""

import numpy as np

from rl.core import Array
from rl.jit import kernel, optional, optional_kernel, reordering_kernel
from rl.jit.vector import dot, f32, mean

ZERO, ONE = f32(0), f32(1)


@reordering_kernel
@optional
def _moments(x: Array, epsilon: f32, means: Array, deviations: Array) -> None:
    for i in range(len(x)):
        means[i] = mean(x[i])
    for i in range(len(x)):
        centre, squares = means[i], ZERO
        for j in range(x.shape[1]):
            squares += (x[i, j] - centre) * (x[i, j] - centre)
        deviations[i] = squares
    for i in range(len(x)):
        deviations[i] = np.sqrt(deviations[i] / f32(x.shape[1]) + epsilon)


@kernel
def _or_else(given: Array, default: f32, n: int) -> Array:
    values = np.empty(n, f32)
    for j in range(n):
        values[j] = given[j] if len(given) else default
    return values


@optional_kernel
def norm(x: Array, gain: Array, bias: Array, epsilon: f32, floor: f32, y: Array) -> None:
    """The gain and the bias may be empty."""
    n, width = x.shape
    means, deviations = np.empty(n, f32), np.empty(n, f32)
    _moments(x, epsilon, means, deviations)
    gain, bias = _or_else(gain, ONE, width), _or_else(bias, ZERO, width)
    for i in range(n):
        centre, deviation = means[i], deviations[i]
        for j in range(width):
            value = (x[i, j] - centre) / deviation * gain[j] + bias[j]
            y[i, j] = floor if value < floor else value  # lets NaN through


@optional_kernel
def norm_back(
    x: Array, gain: Array, epsilon: f32, dy: Array, dx: Array, d_gain: Array, d_bias: Array
) -> None:
    n, width = x.shape
    means, scales, alongs = np.empty(n, f32), np.empty(n, f32), np.empty(n, f32)
    _moments(x, epsilon, means, scales)
    for i in range(n):
        centre, scale = means[i], ONE / scales[i]
        for j in range(width):
            dx[i, j] = (x[i, j] - centre) * scale  # standardised
        scales[i] = scale
    _back_through_gain(dx, gain, dy, d_gain, d_bias)
    for i in range(n):
        means[i], alongs[i] = mean(dy[i]), dot(dy[i], dx[i])
    for i in range(n):
        centre, along, scale = means[i], alongs[i], scales[i]
        for j in range(width):
            dx[i, j] = scale * (dy[i, j] - centre - dx[i, j] * along / f32(width))


@reordering_kernel
def _back_through_gain(z: Array, gain: Array, dy: Array, d_gain: Array, d_bias: Array) -> None:
    d_gain.fill(0)
    d_bias.fill(0)
    for i in range(len(z)):
        for j in range(len(d_bias)):
            d_bias[j] += dy[i, j]
        for j in range(len(gain)):
            d_gain[j] += dy[i, j] * z[i, j]
        for j in range(len(gain)):  # one loop for both would not be vectorised on short rows
            dy[i, j] *= gain[j]
