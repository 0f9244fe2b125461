"""The general backend: any torch module and optimizer, on any device."""

import copy
import math
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import nn

from rl.core import Array
from rl.errors import InputError
from rl.nets import noisy
from rl.signatures import signature


class TorchNet:
    """The module is in train mode only for the forward pass of an update.

    Its noisy layers are so for acting and for targets too, and never in evaluation.
    """

    def __init__(
        self,
        module: nn.Module,
        shape: tuple[int, ...],
        optimizer: Callable[..., torch.optim.Optimizer] | None,
        max_norm: float,
        device: str,
        why_slow: str | None = None,
    ) -> None:
        self.module, self.shape, self.why_slow = module.to(device).eval(), shape, why_slow
        self.max_norm, self.device = max_norm, torch.device(device)
        self.layers = list(module.modules())
        self.noisy = list(filter(noisy.is_noisy, self.layers))
        self.own_train = any(type(layer).train is not nn.Module.train for layer in self.layers)
        self.parameters = [p for p in module.parameters() if p.requires_grad]
        adam = partial(torch.optim.Adam, fused=self.device.type in ("cpu", "cuda"))
        self.optimizer = (optimizer or adam)(self.parameters, lr=1e-3)  # `step` sets the real one
        closure = signature(self.optimizer.step).parameters.get("closure")
        if closure and closure.default is closure.empty:
            raise InputError(f"{type(self.optimizer).__name__} needs a closure, which tdlab lacks")

    def inner_parts(self) -> list[nn.Module]:
        return self.layers

    def is_noisy(self) -> bool:
        return bool(self.noisy)

    def draw_noise(self) -> None:
        for layer in self.noisy:
            noisy.redraw(layer)()

    def predict(self, x: Array, noisy: bool) -> Array:
        with torch.no_grad():
            return self._run(x, self.noisy if noisy else []).numpy(force=True)

    def forward(self, x: Array) -> tuple[Array, torch.Tensor]:
        y = self._run(x, self.layers)
        return y.numpy(force=True), y

    def _run(self, x: Array, training: list[nn.Module]) -> torch.Tensor:
        self._set_mode(training, True)
        y = self.module(torch.from_numpy(x.reshape(len(x), *self.shape)).to(self.device))
        self._set_mode(training, False)
        return y if y.ndim == 2 and y.is_contiguous() else y.reshape(len(x), -1).contiguous()

    def _set_mode(self, layers: list[nn.Module], training: bool) -> None:
        if self.own_train:
            for layer in [self.module] if layers is self.layers else layers:
                layer.train(training)
        else:
            for layer in layers:  # which is what `train` does, at a tenth of the cost
                vars(layer)["training"] = training

    def backward(self, tape: torch.Tensor, dy: Array) -> None:
        for parameter in self.parameters:
            parameter.grad = None
        tape.backward(torch.from_numpy(dy).to(self.device))

    def flat_gradient(self) -> Array:
        parts = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters]
        return torch.cat([each.reshape(-1) for each in parts]).float().numpy(force=True)

    def step(self, lr: float) -> None:
        if self.max_norm < math.inf:
            nn.utils.clip_grad_norm_(self.parameters, self.max_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = lr
        self.optimizer.step()

    @torch.no_grad()
    def polyak_update(self, source: TorchNet, tau: float) -> None:
        """Unlike `state_dict`, these list a tied weight once."""
        tensors = (chain(net.module.parameters(), net.module.buffers()) for net in (self, source))
        for mine, theirs in zip(*tensors):
            if mine.is_floating_point():
                mine.lerp_(theirs, tau)
            else:
                mine.copy_(theirs)

    def clone(self) -> TorchNet:
        """For a target network, which is never trained."""
        return TorchNet(copy.deepcopy(self.module), self.shape, None, math.inf, str(self.device))

    def state_dict(self) -> dict[str, Any]:
        state = {"weights": self.module.state_dict(), "optimizer": self.optimizer.state_dict()}
        return state | {"attributes": attributes(self.module)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.module.load_state_dict(state["weights"])
        for layer, saved in zip(self.layers, state.get("attributes", ())):
            vars(layer).update(saved)
        if "optimizer" in state:
            self.optimizer.load_state_dict(state["optimizer"])


def attributes(module: nn.Module) -> list[dict[str, Any]]:
    """The numbers that each layer keeps outside its `state_dict`, such as a counter."""
    return [
        {k: x for k, x in vars(layer).items() if isinstance(x, int | float) and k != "training"}
        for layer in module.modules()
    ]


def build_module(
    network: Callable[..., nn.Module], shape: tuple[int, ...], outputs: int, init_std: float | None
) -> nn.Module:
    """Call `network` with those of the task's sizes that it names, and try it on a batch."""
    sizes = {"shape": shape, "in_features": math.prod(shape), "out_features": outputs}
    wanted = signature(network).parameters
    module = network(**{name: size for name, size in sizes.items() if name in wanted})
    with torch.no_grad():
        got = tuple(module.eval()(torch.zeros(2, *shape)).shape)
    if (got[:1], math.prod(got[1:])) != ((2,), outputs):
        raise InputError(
            f"agent.network maps a batch of shape {(2, *shape)} to {got}, not {(2, outputs)}"
        )
    if init_std is not None:
        for name, weight in module.named_parameters():
            if weight.ndim > 1 and "sigma" not in name:
                nn.init.normal_(weight, 0, init_std)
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
