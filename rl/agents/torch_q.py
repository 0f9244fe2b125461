"""The general Q-function: any torch module and optimizer, on any device."""

import copy
import inspect
import math
from collections.abc import Callable
from typing import Any

import torch

from rl.agents.mlp import Mlp
from rl.core import Array
from rl.errors import InputError


class TorchQ:
    def __init__(
        self,
        module: torch.nn.Module,
        shape: tuple[int, ...],
        optimizer: Callable[..., torch.optim.Optimizer] | None,
        max_norm: float,
        device: str,
    ) -> None:
        self.module, self.shape = module.to(device).eval(), shape
        self.max_norm, self.device = max_norm, torch.device(device)
        self.source_modules = sorted({type(layer).__module__ for layer in module.modules()})
        self.parameters = [p for p in module.parameters() if p.requires_grad]
        # Switching modes costs as much as a small forward pass, and a plain MLP has none.
        plain = torch.nn.Sequential, torch.nn.Linear, torch.nn.ReLU
        self.has_modes = not all(type(layer) in plain for layer in module.modules())
        if optimizer is None:
            self.optimizer: torch.optim.Optimizer = torch.optim.Adam(self.parameters, fused=True)
        else:
            self.optimizer = optimizer(self.parameters, lr=1e-3)  # descend sets the real one

    def predict(self, x: Array) -> Array:
        with torch.no_grad():
            return self._call(x).cpu().numpy()

    def forward(self, x: Array) -> tuple[Array, torch.Tensor]:
        if self.has_modes:
            self.module.train()
        q = self._call(x)
        if self.has_modes:
            self.module.eval()
        return q.detach().cpu().numpy(), q

    def descend(self, tape: torch.Tensor, dq: Array, lr: float) -> None:
        for parameter in self.parameters:
            parameter.grad = None
        tape.backward(torch.from_numpy(dq).to(self.device))
        if self.max_norm < math.inf:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.max_norm, foreach=True)
        for group in self.optimizer.param_groups:
            group["lr"] = lr
        self.optimizer.step()

    def follow(self, source: "TorchQ", tau: float) -> None:
        pairs = zip(self.module.state_dict().values(), source.module.state_dict().values())
        for mine, theirs in pairs:
            if mine.is_floating_point():
                mine.lerp_(theirs, tau)
            else:
                mine.copy_(theirs)

    def clone(self) -> "TorchQ":
        return copy.deepcopy(self)

    def state_dict(self) -> dict[str, Any]:
        return {"weights": self.module.state_dict(), "optimizer": self.optimizer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.module.load_state_dict(state["weights"])
        if "optimizer" in state:
            self.optimizer.load_state_dict(state["optimizer"])

    def _call(self, x: Array) -> torch.Tensor:
        return self.module(torch.from_numpy(x.reshape(len(x), *self.shape)).to(self.device))


def as_module(mlp: Mlp) -> torch.nn.Sequential:
    """The torch module that equals a fused MLP."""
    layers: list[torch.nn.Module] = []
    for weight, bias in mlp.layers():
        linear = torch.nn.Linear(weight.shape[1], weight.shape[0])
        linear.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
        layers += [linear, torch.nn.ReLU()]
    return torch.nn.Sequential(*layers[:-1])


def build_module(
    network: Callable[..., torch.nn.Module],
    shape: tuple[int, ...],
    outputs: int,
    init_std: float | None,
) -> torch.nn.Module:
    """Call `network` with those of the task's sizes that it names, and try it on a batch."""
    sizes = {"shape": shape, "in_features": math.prod(shape), "out_features": outputs}
    wanted = inspect.signature(network).parameters
    module = network(**{name: size for name, size in sizes.items() if name in wanted})
    with torch.no_grad():
        got = tuple(module.eval()(torch.zeros(2, *shape)).shape)
    if got != (2, outputs):
        raise InputError(
            f"agent.network maps a batch of shape {(2, *shape)} to {got}, not {(2, outputs)}"
        )
    if init_std is not None:
        for weight in module.parameters():
            if weight.ndim > 1:
                torch.nn.init.normal_(weight, 0, init_std)
    return module


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device={device}: {str(error).splitlines()[0]}") from None
