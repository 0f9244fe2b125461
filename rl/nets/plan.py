"""The default networks, as lists of layers that either backend can build."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

ActivationName = Literal["relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "sigmoid"]
MAX_WEIGHTS = 200_000_000


class Layer(NamedTuple):
    kind: str  # linear, conv, norm, channel_norm, flatten, or an activation's name
    inputs: int = 0
    outputs: int = 0
    size: int = 1  # of a convolution's square kernel
    stride: int = 1
    noise: float = 0.0  # σ₀ of a noisy linear layer


class Options(NamedTuple):
    hidden: Sequence[int]
    activation: str = "relu"
    layer_norm: bool = False
    noise: float = 0.0
    channels: int = 16


class Plan(NamedTuple):
    shape: tuple[int, ...]  # of one input; an image has four axes, with its frames first
    layers: list[Layer]

    @property
    def n_weights(self) -> int:
        return sum(each.inputs * each.outputs * each.size**2 for each in self.layers)


def mlp(inputs: int, outputs: int, options: Options) -> Plan:
    layers, width = [], inputs
    for size in options.hidden:
        layers.append(Layer("linear", width, size, noise=options.noise))
        layers += [Layer("norm", size)] * options.layer_norm + [Layer(options.activation)]
        width = size
    return Plan((inputs,), [*layers, Layer("linear", width, outputs, noise=options.noise)])


def conv_net(shape: tuple[int, ...], outputs: int, options: Options) -> Plan:
    """One 3×3 convolution, as in MinAtar's DQN, after strided ones that shrink a large image."""
    shape, channels, layers = (1,) * (4 - len(shape)) + tuple(shape), options.channels, []
    depth, height, width = _arranged(shape)
    while True:
        size, stride = (4, 2) if min(height, width) > 16 else (min(3, height, width), 1)
        layers.append(Layer("conv", depth, channels, size, stride))
        layers += [Layer("channel_norm", channels)] * options.layer_norm
        layers.append(Layer(options.activation))
        depth, height, width = channels, (height - size) // stride + 1, (width - size) // stride + 1
        if stride == 1:
            rest = mlp(math.prod((depth, height, width)), outputs, options).layers
            return Plan(shape, [*layers, Layer("flatten"), *rest])


def _arranged(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Channels lie on whichever end is shorter, or last if they are equal. Frames add more."""
    frames, a, b, c = shape
    return (frames * c, a, b) if c <= a else (frames * a, b, c)


def arrange(x: Any, shape: tuple[int, ...]) -> Any:
    """A batch of images, in NumPy or torch, as (batch, channels, height, width)."""
    x = x.reshape(-1, *shape)
    x = x.swapaxes(2, 4).swapaxes(3, 4) if shape[3] <= shape[1] else x
    return x.reshape(-1, *_arranged(shape))
