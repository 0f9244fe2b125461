"""DQN's config: its keys, and the parts that they choose."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from rl.agents.deep.dqn import Dqn
from rl.agents.encode import features_for
from rl.agents.replay import PRIORITIZED, RECENT, UNIFORM, make_replay
from rl.agents.schedule import CONSTANT, Budget, Ramp
from rl.agents.tally import tally
from rl.core import Count, Natural, NonNegative, Positive, Probability, Spec
from rl.errors import InputError
from rl.loop import Chooser
from rl.nets.compiled.net import make_mlp

MAX_WEIGHTS = 200_000_000
BatchSize = Annotated[int, Meta(ge=1, le=1_000_000)]


def is_image(spec: Spec) -> bool:
    grey = spec.dtype == np.uint8 and len(spec.shape) == 2 and min(spec.shape) >= 8
    return len(spec.shape) in (3, 4) or grey


def dqn(
    spec: Spec,
    rng: np.random.Generator,
    budget: Budget,
    device: str,
    *,
    lr: NonNegative,
    epsilon: Ramp,
    hidden: Sequence[Count],
    buffer_size: Count,
    batch_size: BatchSize,
    learning_starts: Natural,
    train_every: Count,
    target_every: Count,
    replay: bool = True,
    target_net: bool = True,
    tau: Annotated[float, Meta(gt=0, le=1)] = 1.0,
    sampling: Literal["uniform", "recent"] = "uniform",
    loss: Literal["squared", "huber"] = "squared",
    max_grad_norm: Positive | None = None,
    lr_scale: Ramp = CONSTANT,
    init_std: NonNegative | None = None,
    normalize: bool = False,
    double: bool = False,
    dueling: bool = False,
    n_step: Count = 1,
    prioritized: bool = False,
    priority_alpha: Probability = 0.6,
    priority_beta: Ramp = CONSTANT,
    backend: Literal["auto", "fused", "torch"] = "auto",
    network: Callable[..., Any] | None = None,
    optimizer: Callable[..., Any] | None = None,
) -> Dqn:
    if prioritized and (not replay or sampling == "recent"):
        raise InputError("agent.prioritized needs agent.replay=true and agent.sampling=uniform")
    order = PRIORITIZED if prioritized else RECENT if sampling == "recent" else UNIFORM
    if not replay:  # each update takes the transitions since the last one
        order, batch_size, learning_starts = RECENT, train_every, 0
        buffer_size = train_every + n_step - 1
    if buffer_size < n_step:
        raise InputError("agent.buffer_size must be at least agent.n_step")
    weights_rng, replay_rng = rng.spawn(2)
    capacity = min(buffer_size, budget.steps or buffer_size)
    memory = make_replay(spec, replay_rng, capacity, batch_size, n_step, order, priority_alpha)

    features = features_for(spec, normalize)
    sizes = [features.width, *hidden, spec.n_actions + dueling]
    n_weights = sum(a * b for a, b in pairwise(sizes))
    if n_weights > MAX_WEIGHTS:
        raise InputError(f"agent.hidden gives {n_weights:,} weights; the limit is {MAX_WEIGHTS:,}")
    max_norm = max_grad_norm or math.inf
    can_fuse = network is None and optimizer is None and device == "cpu"
    if backend == "fused" and not can_fuse:
        raise InputError("agent.backend=fused is the built-in MLP with Adam, on device=cpu")
    image = is_image(spec)

    net: Any
    if backend == "fused" or (backend == "auto" and can_fuse and not image):
        net = make_mlp(sizes, weights_rng, init_std, max_norm)
    else:
        from rl.nets import modules as conv
        from rl.nets import torch_net as torch_q

        torch_q.check_device(device)
        if network or image:
            shape = spec.shape or (features.width,)
            module = torch_q.build_module(network or conv.ConvNet, shape, sizes[-1], init_std)
            net = torch_q.TorchQ(module, shape, optimizer, max_norm, device)
        else:
            module = torch_q.as_module(make_mlp(sizes, weights_rng, init_std, max_norm))
            net = torch_q.TorchMlp(module, (features.width,), optimizer, max_norm, device)

    n = spec.n_actions if dueling else 0
    head = np.vstack([np.eye(n) - 1 / spec.n_actions, np.ones(n)])
    return Dqn(
        net=net,
        target=net.clone() if target_net else net,
        features=features,
        replay=memory,
        chooser=Chooser(rng),
        lr=lr_scale.over(budget, lr),
        epsilon=epsilon.over(budget),
        beta=priority_beta.over(budget),
        learning_starts=learning_starts,
        train_every=train_every,
        target_every=target_every if target_net else 0,
        tau=tau,
        huber=loss == "huber",
        double=double,
        dueling=dueling,
        head=head.astype(np.float32),
        tally=tally(),
        lagged=np.r_[np.nan, np.zeros(6)],
        step_seconds=2e-6 + 1.5e-10 * n_weights * (2 + batch_size / train_every),
    )
