"""The general Q-function: any torch module and optimizer, on any device."""

import copy
import inspect
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.adam import adam

from rl.core import Array
from rl.errors import InputError
from rl.nets.compiled.net import BETA1, BETA2, EPSILON, Mlp


class _Adam:
    """torch's fused Adam without `Optimizer`, whose hooks cost more than a small network's step."""

    def __init__(self, parameters: list[Any], lr: float) -> None:
        self.parameters, self.param_groups = parameters, [{"lr": lr}]
        self.state = [
            (torch.zeros_like(p), torch.zeros_like(p), p.new_zeros((), dtype=torch.float32))
            for p in parameters
        ]

    @torch.no_grad()
    def step(self) -> None:
        used = [
            (p, p.grad, *state)
            for p, state in zip(self.parameters, self.state)
            if p.grad is not None
        ]
        weights, grads, means, squares, steps = map(list, zip(*used))
        settings: Any = {"beta1": BETA1, "beta2": BETA2, "eps": EPSILON, "weight_decay": 0.0}
        settings |= {"fused": True, "amsgrad": False, "maximize": False, **self.param_groups[0]}
        adam(weights, grads, means, squares, [], steps, **settings)

    def state_dict(self) -> Any:
        return self.state

    def load_state_dict(self, state: Any) -> None:
        self.state = state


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
        # `descend` sets the real step size.
        self.optimizer: Any = (optimizer or _Adam)(self.parameters, lr=1e-3)

    def predict(self, x: Array) -> Array:
        with torch.no_grad():
            return self.module(self._tensor(x)).numpy(force=True)

    def forward(self, x: Array) -> tuple[Array, torch.Tensor]:
        q = self.module.train()(self._tensor(x))
        self.module.eval()
        return q.numpy(force=True), q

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
        """For a target network, which is never trained."""
        return type(self)(copy.deepcopy(self.module), self.shape, None, math.inf, str(self.device))

    def state_dict(self) -> dict[str, Any]:
        return {"weights": self.module.state_dict(), "optimizer": self.optimizer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.module.load_state_dict(state["weights"])
        if "optimizer" in state:
            self.optimizer.load_state_dict(state["optimizer"])

    def _tensor(self, x: Array) -> torch.Tensor:
        return torch.from_numpy(x.reshape(len(x), *self.shape)).to(self.device)


class TorchMlp(TorchQ):
    """The built-in MLP has no modes or hooks, so it skips the cost of `Module.__call__`."""

    def __init__(self, module: Any, *options: Any) -> None:
        super().__init__(module, *options)
        self.layers = [(layer.weight, layer.bias) for layer in module[::2]]
        self.untracked = [(weight.detach().T, bias.detach()) for weight, bias in self.layers]

    def predict(self, x: Array) -> Array:
        y = self._tensor(x)
        for i, (weight, bias) in enumerate(self.untracked):
            y = torch.addmm(bias, y.relu_() if i else y, weight)
        return y.numpy(force=True)

    def forward(self, x: Array) -> tuple[Array, torch.Tensor]:
        y = self._tensor(x)
        for i, (weight, bias) in enumerate(self.layers):
            y = torch.nn.functional.linear(y.relu() if i else y, weight, bias)
        return y.numpy(force=True), y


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


def parse_device(device: str) -> torch.device:
    try:
        return torch.device(device)
    except RuntimeError as error:
        raise InputError(f"device={device}: {str(error).splitlines()[0]}") from None


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=parse_device(device)).cpu()
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device={device}: {str(error).splitlines()[0]}") from None
