"""Builds a user's own target, loss or head, and checks it before the sweep."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from rl.agents import parts
from rl.agents.deep.targets import Sample
from rl.agents.proxy import Proxy
from rl.core import Array
from rl.errors import InputError
from rl.origin.script import instructions

STEP = 1e-3  # of the finite differences


def td_target(factory: Any, supplied: dict[str, Any]) -> Any:
    n = (spec := supplied["spec"]).n_actions
    values = np.linspace(0, 1, n, dtype=np.float32)
    sample = Sample(0, 1.0, 0.9, values, values.copy(), values.copy(), np.full(n, 1 / n))

    def check(part: Any) -> None:
        found = part.target(copy.deepcopy(sample))
        if found is None or np.ndim(found) or not np.isfinite(found):
            raise InputError(f"agent.td_target must return one finite number, not {found!r}")
        if n > 1 and (spec.masked or spec.legal is not None):
            q, policy = np.where(np.arange(n) == 0, values, -np.inf), np.eye(n)[0]
            with np.errstate(invalid="ignore"):
                found = part.target(Sample(0, 1.0, 0.9, q, q.copy(), q.copy(), policy))
            if not np.isfinite(found):
                raise InputError(
                    f"agent.td_target gives {found} if an action is illegal; "
                    "such an action has the value -inf, so the target must leave it out"
                )

    return parts.build(
        "agent.td_target", factory, supplied, {"target": (copy.deepcopy(sample),)}, check=check
    )


def loss(factory: Any, supplied: dict[str, Any]) -> Any:
    def check(part: Any) -> None:
        def on_rows(errors: Array) -> tuple[Array, Array]:
            pairs = np.array([part.loss(float(error)) for error in errors[:, 0]], float)
            if pairs.shape != (len(errors), 2):
                raise InputError("agent.loss must give the loss and its derivative")
            return pairs[:, 0], pairs[:, 1:]

        _check_gradient("agent.loss", on_rows, 1)

    return parts.build("agent.loss", factory, supplied, {"loss": (0.5,)}, check=check)


def head(factory: Any, supplied: dict[str, Any]) -> Any:
    width = getattr(parts.build("agent.head", factory, supplied, {}), "width", None)
    if not isinstance(width, int) or width < 1:
        raise InputError("agent.head needs a `width`, its number of outputs for each action")
    rng = np.random.default_rng(0)
    next_z = rng.normal(size=(64, width)).astype(np.float32)
    rest = rng.normal(size=64), rng.choice([0, 0.9], 64), next_z

    def check(part: Any) -> None:
        losses, gradient = part.loss(next_z.copy(), *rest)
        shapes = np.shape(part.values(next_z)), np.shape(losses), np.shape(gradient)
        if shapes != ((64,), (64,), next_z.shape):
            raise InputError(
                "agent.head must give a value and a loss for each row of z, and a gradient like z"
            )
        # Each try gets a new part, in case the loss changes it.
        fresh = lambda: parts.build("agent.head", factory, supplied, {})  # noqa: E731
        _check_gradient("agent.head", lambda z: fresh().loss(z, *rest), width)

    examples = {"values": (next_z,), "loss": (next_z.copy(), *rest)}
    return parts.build("agent.head", factory, supplied, examples, check=check)


def _check_gradient(key: str, function: Callable[[Array], tuple[Array, Array]], width: int) -> None:
    """Along random directions. A few may cross a kink, as of an absolute value."""
    rng, wrong = np.random.default_rng(1), list[tuple[float, float]]()
    for scale in 0.3, 1, 4, 40, 1000:
        z, way = scale * rng.normal(size=(64, width)), rng.normal(size=(64, width)) / width**0.5
        step = STEP * max(1, scale / 4)
        with np.errstate(all="ignore"):  # a loss may overflow where no training goes
            claimed = (function(z.copy())[1] * way).sum(axis=1)
            found = (function(z + step * way)[0] - function(z - step * way)[0]) / (2 * step)
            agrees = abs(claimed - found) <= 0.02 * (abs(found) + abs(found).mean())
        agrees |= scale > 1 and not np.isfinite(found).all()
        wrong += zip(claimed[~agrees], found[~agrees])
    if len(wrong) > 8:
        raise InputError(
            f"the gradient of {key} is not that of its loss: it gives a slope of {wrong[0][0]:.4g} "
            f"where finite differences give {wrong[0][1]:.4g}"
        )


def fields_read(part: Any) -> set[str]:
    """The fields of `Sample` that its code names."""
    part = part.part if isinstance(part, Proxy) else part
    cls = type(part)
    waiting = [member for base in cls.__mro__ for member in vars(base).values()]
    seen, names = set(), set()
    while waiting:
        function = inspect.unwrap(waiting.pop())
        if inspect.isfunction(function) and function not in seen:
            seen.add(function)
            used = {
                step.argval
                for step in instructions(function.__code__)
                if isinstance(step.argval, str)
            }
            names |= used
            for found in (function.__globals__.get(name) for name in used):
                waiting += (
                    [vars(found).get(x) for x in used] if inspect.ismodule(found) else [found]
                )
    inner = part if isinstance(part, tuple) else vars(part).values()  # it may hand the sample on
    names = names.union(*(fields_read(each) for each in inner if hasattr(each, "target")))
    return names & set(Sample._fields)
