"""Recognises noisy layers as people write them, whatever their class."""

import copy
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

_REDRAW = "reset_noise", "sample_noise", "resample_noise", "resample"


def is_noisy(layer: nn.Module) -> bool:
    names = " ".join(name for name, _ in layer.named_parameters(recurse=False))
    paired = "sigma" in names and names.count(" ") > 0  # a σ beside a μ
    return paired or (bool(names) and "noisy" in type(layer).__name__.lower())


def redraw(layer: nn.Module) -> Callable[[], Any]:
    """A layer without such a method draws its noise in `forward`."""
    return next((getattr(layer, name) for name in _REDRAW if hasattr(layer, name)), lambda: None)


def factorised(layer: nn.Module) -> tuple[list[str], bool] | None:
    """If it is the paper's layer: its names for μʷ, μᵇ, σʷ and σᵇ, and if σᵇ has its own noise."""
    own = dict(layer.named_parameters())
    roles = {(bool(re.search("sig|std", name)), -each.ndim): name for name, each in own.items()}
    if len(own) != 4 or roles.keys() != {(x, n) for x in (False, True) for n in (-1, -2)}:
        return None
    names = [roles[role] for role in sorted(roles)]
    probe = copy.deepcopy(layer).train()
    with torch.no_grad(), torch.random.fork_rng([]):
        torch.manual_seed(0)
        for name, value in zip(names, (0, 0, 1, 1)):  # its weights are then the noise itself
            probe.get_parameter(name).fill_(value)
        size = own[names[0]].shape[1]
        inputs = torch.cat([torch.zeros(1, size), torch.eye(size)])
        draws = []
        for _ in range(max(4, 1024 // len(own[names[1]]))):
            redraw(probe)()
            draws.append(probe(inputs))
    biases = torch.stack([each[0] for each in draws])
    # f(x) = sign(x) √|x| has a mean square of √(2/π), and its magnitude a mean of 0.822.
    standard = (
        abs(biases.square().mean() - 0.798) < 0.08 and abs(biases.abs().mean() - 0.822) < 0.05
    )
    weights = [(each[1:] - each[0]).double() for each in draws[:4]]
    if not standard or torch.equal(*biases[:2]) or not all(map(_has_rank_one, weights)):
        return None
    return names, not all(_has_rank_one(each.double()) for each in draws[:4])


def _has_rank_one(matrix: torch.Tensor) -> bool:
    return bool(torch.linalg.matrix_rank(matrix, rtol=1e-4) == 1)
