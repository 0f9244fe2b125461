"""Factorised Gaussian noise (Fortunato et al. 2018). The table sees only linear layers."""

from typing import Any

import numpy as np

from rl.core import Array
from rl.jit import kernel, optional_kernel
from rl.jit.vector import copy, f32

NOISY = np.dtype(
    [
        ("mu", "i8"),  # places in the weights, each of a matrix with the biases as its last row
        ("sigma", "i8"),
        ("inputs", "i8"),
        ("outputs", "i8"),
        ("noise", "i8"),  # places in the noise: the inputs', which the outputs' follows
        ("bias_noise", "i8"),
    ]
)


@kernel
def _row(layer: Any, noise: Array, i: int) -> tuple[f32, Array]:
    """Two factors whose product is the noise of one row."""
    if i == layer["inputs"]:
        return f32(1), noise[layer["bias_noise"] :]
    return noise[layer["noise"] + i], noise[layer["noise"] + layer["inputs"] :]


@optional_kernel
def perturb(
    noisy: Array, rng: np.random.Generator, weights: Array, noise: Array, perturbed: Array
) -> None:
    for i, draw in enumerate(rng.standard_normal(len(noise))):
        noise[i] = np.copysign(np.sqrt(abs(f32(draw))), f32(draw))
    copy(weights, perturbed)
    for layer in noisy:
        for i in range(layer["inputs"] + 1):
            factor, columns = _row(layer, noise, i)
            row = perturbed[layer["mu"] + i * layer["outputs"] :]
            sigma = weights[layer["sigma"] + i * layer["outputs"] :]
            for j in range(layer["outputs"]):
                row[j] += sigma[j] * (factor * columns[j])


@optional_kernel
def extend_gradient(noisy: Array, noise: Array, gradient: Array) -> None:
    """From each μ to its σ."""
    for layer in noisy:
        for i in range(layer["inputs"] + 1):
            factor, columns = _row(layer, noise, i)
            mu = gradient[layer["mu"] + i * layer["outputs"] :]
            sigma = gradient[layer["sigma"] + i * layer["outputs"] :]
            for j in range(layer["outputs"]):
                sigma[j] = mu[j] * (factor * columns[j])
