"""The default networks and the noisy layer, in torch."""

import math

import torch
from torch import nn

from rl.nets.plan import Layer, Options, Plan, arrange, conv_net

ACTIVATIONS = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
}


class NoisyLinear(nn.Module):
    """A linear layer with factorised Gaussian noise in training (Fortunato et al. 2018)."""

    def __init__(self, in_features: int, out_features: int, std: float = 0.5) -> None:
        super().__init__()
        bound, shape = 1 / math.sqrt(in_features), (out_features, in_features)
        self.weight_mu = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.bias_mu = nn.Parameter(torch.empty(out_features).uniform_(-bound, bound))
        self.weight_sigma = nn.Parameter(torch.full(shape, std * bound))
        self.bias_sigma = nn.Parameter(torch.full((out_features,), std * bound))
        self.reset_noise()

    def reset_noise(self) -> None:
        draws = (torch.randn(n, device=self.bias_mu.device) for n in self.weight_mu.shape)
        self.noise = [x.sign() * x.abs().sqrt() for x in draws]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return nn.functional.linear(x, self.weight_mu, self.bias_mu)
        weight = self.weight_mu + self.weight_sigma * torch.outer(*self.noise)
        return nn.functional.linear(x, weight, self.bias_mu + self.bias_sigma * self.noise[0])


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over the channels of each place in an image."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.permute(0, 2, 3, 1)
        x = nn.functional.layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)
        return x.permute(0, 3, 1, 2)


class ImageNet(nn.Module):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.shape, self.layers = plan.shape, nn.Sequential(*map(_module, plan.layers))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.layers(arrange(x, self.shape))


class ConvNet(ImageNet):
    """The default network for images, for `agent.network`, with a choice of channels."""

    def __init__(
        self, shape: tuple[int, ...], out_features: int, channels: int = 16, hidden: int = 128
    ) -> None:
        super().__init__(conv_net(shape, out_features, Options([hidden], channels=channels)))


def from_plan(plan: Plan) -> nn.Module:
    return ImageNet(plan) if len(plan.shape) > 1 else nn.Sequential(*map(_module, plan.layers))


def _module(layer: Layer) -> nn.Module:
    match layer.kind:
        case "linear" if layer.noise:
            return NoisyLinear(layer.inputs, layer.outputs, layer.noise)
        case "linear":
            return nn.Linear(layer.inputs, layer.outputs)
        case "conv":
            return nn.Conv2d(layer.inputs, layer.outputs, layer.size, layer.stride)
        case "norm":
            return nn.LayerNorm(layer.inputs)
        case "channel_norm":
            return ChannelNorm(layer.inputs)
        case "flatten":
            return nn.Flatten()
    return ACTIVATIONS[layer.kind]()
