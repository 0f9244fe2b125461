"""The default network for images."""

import torch
from torch import nn


class ConvNet(nn.Module):
    """One 3×3 convolution, as in MinAtar's DQN, after strided ones that shrink a large image.

    Takes (height, width), or channels on whichever end is shorter; last, if they are equal.
    A stack of such images, on the first axis, gives more channels.
    """

    def __init__(
        self, shape: tuple[int, ...], out_features: int, channels: int = 16, hidden: int = 128
    ) -> None:
        super().__init__()
        self.shape = (1,) * (4 - len(shape)) + tuple(shape)  # frames first
        self.channels_last = self.shape[3] <= self.shape[1]
        depth, height, width = self._arrange(torch.zeros(1, *shape)).shape[1:]
        layers: list[nn.Module] = []
        while min(height, width) > 16:
            layers += [nn.Conv2d(depth, channels, 4, stride=2), nn.ReLU()]
            depth, height, width = channels, height // 2 - 1, width // 2 - 1
        size = min(3, height, width)
        flat = channels * (height - size + 1) * (width - size + 1)
        layers += [nn.Conv2d(depth, channels, size), nn.ReLU(), nn.Flatten()]
        layers += [nn.Linear(flat, hidden), nn.ReLU(), nn.Linear(hidden, out_features)]
        self.layers = nn.Sequential(*layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.layers(self._arrange(x))

    def _arrange(self, x: torch.Tensor) -> torch.Tensor:
        x = x.reshape(-1, *self.shape)
        return (x.permute(0, 1, 4, 2, 3) if self.channels_last else x).flatten(1, 2)
