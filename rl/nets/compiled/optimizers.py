"""Adam, AdamW, RAdam, RMSprop and SGD on one flat vector. They match torch's update by update."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from rl.core import Array, NonNegative
from rl.jit import kernel, optional_kernel, part
from rl.jit.vector import f32

ADAM, RADAM, RMSPROP, SGD = range(4)
ZERO, TINY = f32(0), f32(1e-30)
Decay = Annotated[float, Meta(ge=0, lt=1)]


@part
class Settings(NamedTuple):
    """With torch's names."""

    kind: int = ADAM
    beta1: Decay = 0.9
    beta2: Decay = 0.999
    eps: NonNegative = 1e-8
    weight_decay: NonNegative = 0.0
    decoupled_weight_decay: bool = False
    amsgrad: bool = False
    maximize: bool = False
    alpha: NonNegative = 0.99
    momentum: NonNegative = 0.0
    centered: bool = False
    dampening: float = 0.0
    nesterov: bool = False
    max_norm: float = math.inf  # of the gradient


@kernel
def optimize(
    s: Settings, t: int, lr: float, weights: Array, gradient: Array, moments: Array
) -> None:
    """The t-th update, counting from 1."""
    if s.maximize or s.max_norm < math.inf or s.weight_decay:
        _clip_and_decay(s, lr, weights, gradient)
    if s.kind == SGD:
        _sgd(s, t, f32(lr), weights, gradient, moments[0])
    elif s.kind == RMSPROP:
        _rmsprop(s, f32(lr), weights, gradient, moments[0], moments[1], moments[2])
    else:
        _adam(s, t, lr, weights, gradient, moments[0], moments[1], moments[2])


@optional_kernel
def _clip_and_decay(s: Settings, lr: float, weights: Array, gradient: Array) -> None:
    scale = -1.0 if s.maximize else 1.0
    if s.max_norm < math.inf:
        scale *= min(1.0, s.max_norm / (math.sqrt(np.dot(gradient, gradient)) + 1e-6))
    if scale != 1 or s.weight_decay:
        pull = f32(0 if s.decoupled_weight_decay else s.weight_decay)
        shrink = f32(1 - lr * s.weight_decay * s.decoupled_weight_decay)
        for i in range(len(weights)):
            gradient[i] = f32(scale) * gradient[i] + pull * weights[i]
            weights[i] *= shrink


@kernel
def _decayed(old: f32, keep: f32, new: f32) -> f32:
    """A dead unit's moments would decay into denormals, which are slow."""
    value = keep * old + new
    return ZERO if abs(value) < TINY else value


@kernel
def _moments(beta1: float, beta2: float, g: f32, mean: f32, square: f32) -> tuple[f32, f32]:
    mean = _decayed(mean, f32(beta1), f32(1 - beta1) * g)
    return mean, _decayed(square, f32(beta2), f32(1 - beta2) * g * g)


@kernel
def _bias_correction(beta: float, t: int) -> float:
    """1 − βᵗ. The power is slow, and from e⁻⁴⁰ down it is lost in rounding."""
    return 1.0 if t * (1 - beta) > 40 else 1 - beta ** float(t)


@kernel
def _adam(
    s: Settings,
    t: int,
    lr: float,
    weights: Array,
    g: Array,
    means: Array,
    squares: Array,
    most: Array,
) -> None:
    beta1, beta2 = s.beta1, s.beta2
    rate, root = lr / _bias_correction(beta1, t), math.sqrt(_bias_correction(beta2, t))
    epsilon, adapts = s.eps * root, True
    if s.kind == RADAM:  # Liu et al. 2020
        limit = 2 / (1 - beta2) - 1
        length = limit - 2 * t * beta2 ** float(t) / root**2
        epsilon, adapts = s.eps, length > 5
        if adapts:
            rate *= math.sqrt(
                (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
            )
    step, eps = f32(rate * root if adapts else rate), f32(epsilon)
    if adapts and not s.amsgrad:  # the usual case gets a loop without branches
        for i in range(len(g)):
            mean, square = means[i], squares[i] = _moments(beta1, beta2, g[i], means[i], squares[i])
            weights[i] -= step * mean / (np.sqrt(square) + eps)
        return
    for i in range(len(g)):
        mean, square = means[i], squares[i] = _moments(beta1, beta2, g[i], means[i], squares[i])
        if s.amsgrad:
            square = most[i] = max(most[i], square)
        weights[i] -= step * mean / (np.sqrt(square) + eps if adapts else f32(1))


@optional_kernel
def _rmsprop(
    s: Settings, lr: f32, weights: Array, g: Array, velocity: Array, squares: Array, means: Array
) -> None:
    keep, share = f32(s.alpha), f32(1 - s.alpha)
    centered, momentum, eps = s.centered, f32(s.momentum), f32(s.eps)
    for i in range(len(g)):
        variance = squares[i] = _decayed(squares[i], keep, share * g[i] * g[i])
        if centered:
            mean = means[i] = _decayed(means[i], keep, share * g[i])
            variance = max(variance - mean * mean, ZERO)
        change = g[i] / (np.sqrt(variance) + eps)
        if momentum:
            change = velocity[i] = _decayed(velocity[i], momentum, change)
        weights[i] -= lr * change


@optional_kernel
def _sgd(s: Settings, t: int, lr: f32, weights: Array, g: Array, velocity: Array) -> None:
    momentum, share = f32(s.momentum), f32(1 - s.dampening if t > 1 and s.momentum else 1)
    for i in range(len(g)):
        velocity[i] = _decayed(velocity[i], momentum, share * g[i])
        weights[i] -= lr * (g[i] + momentum * velocity[i] if s.nesterov else velocity[i])
