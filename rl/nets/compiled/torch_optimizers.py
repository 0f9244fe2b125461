"""Reads a torch optimizer's class and options as the compiled backend's settings."""

from collections.abc import Callable
from typing import Any

import msgspec
import torch

from rl.errors import InputError
from rl.nets.compiled.graph import Unsupported
from rl.nets.compiled.optimizers import ADAM, RADAM, RMSPROP, SGD, Settings
from rl.signatures import signature

_KINDS = {
    torch.optim.Adam: ADAM,
    torch.optim.AdamW: ADAM,
    torch.optim.RAdam: RADAM,
    torch.optim.RMSprop: RMSPROP,
    torch.optim.SGD: SGD,
}
_HOW_TORCH_RUNS_IT = {"foreach", "fused", "capturable", "differentiable"}


def from_optimizer(optimizer: Callable[..., Any]) -> Settings:
    """`optimizer` is a class, or a call of one that its config has left open."""
    cls: Any = getattr(optimizer, "func", optimizer)
    if cls not in _KINDS:
        raise Unsupported(f"its optimizer is {getattr(cls, '__name__', cls)}")
    given = getattr(optimizer, "keywords", {})
    wanted = signature(cls).parameters
    if strange := given.keys() - wanted.keys():
        raise InputError(f"agent.optimizer.{min(strange)}: {cls.__name__} has no such option")
    options = {name: each.default for name, each in wanted.items()} | given
    options |= {"kind": _KINDS[cls]} | (
        {"decoupled_weight_decay": True} if cls is torch.optim.AdamW else {}
    )
    if unknown := given.keys() - {*Settings._fields, *_HOW_TORCH_RUNS_IT, "lr", "betas"}:
        raise Unsupported(f"its optimizer has the option {min(unknown)}")
    options["beta1"], options["beta2"] = options.get("betas", (0.0, 0.0))
    checked = {}
    for name, kind in Settings.__annotations__.items():
        try:
            checked[name] = msgspec.convert(options.get(name, getattr(Settings(), name)), kind)
        except msgspec.ValidationError as error:
            raise InputError(f"agent.optimizer.{name}={options[name]}: {error}") from None
    settings = Settings(**checked)
    if settings.nesterov and (settings.dampening or not settings.momentum):
        raise InputError("agent.optimizer.nesterov needs a momentum, and no dampening")
    return settings
