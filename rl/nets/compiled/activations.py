"""Functions of one number. Each gives its value and its slope, and may use two constants."""

import math
from collections.abc import Callable

from rl.core import Array
from rl.jit import kernel, optional_kernel
from rl.jit.vector import exp, f32

NAMES = "leaky_relu elu tanh sigmoid silu gelu gelu_tanh softplus mish clamp affine".split()  # noqa: SIM905
ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)
Pair = tuple[f32, f32]


@kernel
def _leaky_relu(x: f32, slope: f32, _: f32) -> Pair:
    factor = ONE if x > ZERO else slope
    return x * factor, factor


@kernel
def _elu(x: f32, alpha: f32, scale: f32) -> Pair:
    grown = scale * alpha * exp(x)
    return (scale * x, scale) if x > ZERO else (grown - scale * alpha, grown)


@kernel
def _sigmoid(x: f32, _a: f32, _b: f32) -> Pair:
    y = ONE / (ONE + exp(-x))
    return y, y * (ONE - y)


@kernel
def _tanh(x: f32, _a: f32, _b: f32) -> Pair:
    y = ONE - TWO / (exp(TWO * x) + ONE)
    return y, ONE - y * y


@kernel
def _silu(x: f32, a: f32, b: f32) -> Pair:
    gate, slope = _sigmoid(x, a, b)
    return x * gate, gate + x * slope


@kernel
def _gelu(x: f32, _a: f32, _b: f32) -> Pair:
    """The normal distribution's tail is from Abramowitz and Stegun, 26.2.17."""
    t, density = ONE / (ONE + f32(0.2316419) * abs(x)), f32(0.39894228) * exp(-HALF * x * x)
    series = f32(1.781477937) + t * (f32(-1.821255978) + t * f32(1.330274429))
    tail = density * t * (f32(0.31938153) + t * (f32(-0.356563782) + t * series))
    below = ONE - tail if x > ZERO else tail
    return x * below, below + x * density


@kernel
def _gelu_tanh(x: f32, a: f32, b: f32) -> Pair:
    scale, cubic = f32(1.59576912), f32(0.044715) * x * x
    gate, slope = _sigmoid(scale * x * (ONE + cubic), a, b)
    return x * gate, gate + x * slope * scale * (ONE + f32(3) * cubic)


@kernel
def _softplus(x: f32, beta: f32, threshold: f32) -> Pair:
    grown = exp(beta * x)
    return (
        (x, ONE) if beta * x > threshold else (f32(math.log1p(grown)) / beta, grown / (ONE + grown))
    )


@kernel
def _mish(x: f32, _a: f32, _b: f32) -> Pair:
    grown = exp(min(x, f32(20)))
    gate = grown * (grown + TWO) / (grown * (grown + TWO) + TWO)  # tanh(softplus(x))
    return x * gate, gate + x * (ONE - gate * gate) * grown / (ONE + grown)


@kernel
def _clamp(x: f32, low: f32, high: f32) -> Pair:
    return (low, ZERO) if x <= low else (high, ZERO) if x >= high else (x, ONE)


@kernel
def _affine(x: f32, scale: f32, shift: f32) -> Pair:
    return scale * x + shift, scale


@kernel
def _each(function: Callable[..., Pair], x: Array, a: f32, b: f32, y: Array, slopes: Array) -> None:
    for i in range(len(x)):
        y[i], slopes[i] = function(x[i], a, b)


@optional_kernel
def activate(kind: int, x: Array, a: f32, b: f32, y: Array, slopes: Array) -> None:
    """`kind` is a place in NAMES."""
    if kind == 0:
        _each(_leaky_relu, x, a, b, y, slopes)
    else:
        _activate_rarer(kind, x, a, b, y, slopes)


@optional_kernel
def _activate_rarer(kind: int, x: Array, a: f32, b: f32, y: Array, slopes: Array) -> None:
    if kind == 1:
        _each(_elu, x, a, b, y, slopes)
    elif kind == 2:
        _each(_tanh, x, a, b, y, slopes)
    elif kind == 3:
        _each(_sigmoid, x, a, b, y, slopes)
    elif kind == 4:
        _each(_silu, x, a, b, y, slopes)
    elif kind == 5:
        _each(_gelu, x, a, b, y, slopes)
    elif kind == 6:
        _each(_gelu_tanh, x, a, b, y, slopes)
    elif kind == 7:
        _each(_softplus, x, a, b, y, slopes)
    elif kind == 8:
        _each(_mish, x, a, b, y, slopes)
    elif kind == 9:
        _each(_clamp, x, a, b, y, slopes)
    else:
        _each(_affine, x, a, b, y, slopes)
