"""A user's networks, of the size that the other rows have."""

from torch import nn


def normed(in_features: int, out_features: int) -> nn.Module:
    first = nn.Linear(in_features, 64), nn.LayerNorm(64), nn.ReLU()
    second = nn.Linear(64, 64), nn.LayerNorm(64), nn.ReLU()
    return nn.Sequential(*first, *second, nn.Linear(64, out_features))


def gated(in_features: int, out_features: int) -> nn.Module:
    """The compiled backend has no GLU."""
    hidden = nn.Linear(in_features, 128), nn.GLU(), nn.Linear(64, 64), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(64, out_features))
