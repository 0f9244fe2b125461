"""A network whose convolutions are large enough for a GPU to add in any order."""

from torch import nn


def network(shape, out_features):
    first = nn.Conv2d(shape[0], 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU()
    second = nn.Conv2d(64, 64, 3, padding=1), nn.ReLU(), nn.Dropout(0.1), nn.Flatten()
    return nn.Sequential(*first, *second, nn.Linear(64 * shape[1] * shape[2], out_features))
