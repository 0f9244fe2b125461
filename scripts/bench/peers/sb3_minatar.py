"""Stable-Baselines3's DQN on Breakout at MinAtar's settings. Prints the seconds of a step."""

import time

import gymnasium
import torch
from minatar.gym import BaseEnv
from stable_baselines3 import DQN
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

STEPS = 3000


class Convolution(BaseFeaturesExtractor):
    def __init__(self, space: gymnasium.spaces.Box) -> None:
        super().__init__(space, 16 * 8 * 8)
        self.layers = nn.Sequential(nn.Conv2d(space.shape[2], 16, 3), nn.ReLU(), nn.Flatten())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.layers(x.permute(0, 3, 1, 2))


torch.set_num_threads(1)
network = {
    "features_extractor_class": Convolution,
    "net_arch": [128],
    "optimizer_class": torch.optim.RMSprop,
    "optimizer_kwargs": {"alpha": 0.95, "eps": 0.01, "centered": True},
}
model = DQN(
    "MlpPolicy",
    BaseEnv("breakout"),
    learning_rate=2.5e-4,
    buffer_size=100_000,
    batch_size=32,
    learning_starts=0,
    train_freq=1,
    target_update_interval=1000,
    policy_kwargs=network,
    seed=0,
)
started = time.perf_counter()
model.learn(STEPS)
print((time.perf_counter() - started) / STEPS)
