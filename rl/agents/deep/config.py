"""DQN's config: its keys, and the parts that they choose."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from rl.agents.deep import heads, own, targets
from rl.agents.deep.diagnostics import update_correlation
from rl.agents.deep.dqn import Dqn
from rl.agents.deep.losses import LOSSES
from rl.agents.deep.objective import Objective, Unread
from rl.agents.encode import features_for, is_image
from rl.agents.explorers import ExplorerChoice, make_explorer, require_policy
from rl.agents.proxy import Proxy, called_compiled
from rl.agents.replay import PRIORITIZED, RECENT, UNIFORM, make_replay
from rl.agents.schedule import CONSTANT, COOLING, Budget, Ramp, Temperature, takes_dicts
from rl.agents.tally import tally
from rl.core import Count, Finite, Natural, NonNegative, Positive, Probability, Spec
from rl.errors import InputError
from rl.jit import compilable
from rl.nets import plan
from rl.nets.backend import Backend, Request, build_network

BatchSize = Annotated[int, Meta(ge=1, le=1_000_000)]
Atoms = Annotated[int, Meta(ge=2, le=10_000)]


class Munchausen(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    tau: Positive = 0.03
    alpha: Probability = 0.9
    floor: Annotated[float, Meta(le=0)] = -1.0


PAPERS = Munchausen()


@takes_dicts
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
    loss: Literal["squared", "huber"] | Callable[..., Any] = "squared",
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
    td_target: Literal["max", "expected", "munchausen"] | Callable[..., Any] = "max",
    munchausen: Munchausen = PAPERS,
    head: Literal["mean", "categorical", "quantile"] | Callable[..., Any] = "mean",
    atoms: Atoms = 51,
    v_min: Finite | None = None,
    v_max: Finite | None = None,
    grow_support: bool = False,
    explorer: ExplorerChoice = "epsilon_greedy",
    boltzmann_temperature: Temperature = COOLING,
    activation: plan.ActivationName = "relu",
    layer_norm: bool = False,
    noisy: bool = False,
    noisy_std: Positive = 0.5,
    backend: Backend = "auto",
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
    weights_rng, replay_rng, parts_rng = rng.spawn(3)
    capacity = min(buffer_size, budget.steps or buffer_size)
    memory = make_replay(spec, replay_rng, capacity, batch_size, n_step, order, priority_alpha)

    supplied = {"spec": spec, "rng": parts_rng, "budget": budget}
    head_part = _head(head, loss, atoms, (v_min, v_max), grow_support, supplied)
    target_part = _td_target(td_target, munchausen, supplied)
    behaviour = make_explorer(
        explorer, spec, rng, budget, epsilon, boltzmann_temperature, np.float32
    )
    reads = own.fields_read(target_part)
    if double and "choosing_q" not in reads and "next_policy" not in reads:
        raise InputError("agent.double needs a TD target that reads t.choosing_q")
    if "next_policy" in reads:
        require_policy(behaviour, "this TD target")
    if isinstance(target_part, Proxy):  # plain Python has many ways to read a field unseen
        reads |= {"target_q", "next_policy"} if hasattr(behaviour, "expectation") else {"target_q"}
    features = features_for(spec, normalize)
    objective = Objective(
        head=head_part,
        td_target=target_part,
        behaviour=behaviour if "next_policy" in reads else Unread(np.zeros(0)),
        features=features,
        n_actions=spec.n_actions,
        dueling=dueling,
        tally=tally(),
        correlation=update_correlation(),
    )

    outputs, shape = (spec.n_actions + dueling) * head_part.width, spec.shape or (features.width,)
    options = plan.Options(hidden, activation, layer_norm, noisy * noisy_std)
    if network is None and is_image(spec):
        layers = plan.conv_net(shape, outputs, options)
    elif network is None:
        layers, shape = plan.mlp(features.width, outputs, options), (features.width,)
    request = Request(
        network or layers, shape, outputs, optimizer, max_grad_norm or math.inf, init_std, device
    )
    net = build_network(request, backend, weights_rng)
    greedy = explorer == "epsilon_greedy" and epsilon.start == epsilon.end == 0
    if noisy and greedy and not net.is_noisy():
        raise InputError(
            "agent.network has no noisy layer and agent.epsilon is 0, so it would never explore; "
            "use rl.nets.modules.NoisyLinear in it, or set agent.epsilon"
        )
    agent = Dqn(
        net=net,
        target=net.clone() if target_net else net,
        features=features,
        objective=objective,
        explorer=behaviour,
        replay=memory,
        lr=lr_scale.over(budget, lr),
        beta=priority_beta.over(budget),
        learning_starts=learning_starts,
        train_every=train_every,
        target_every=target_every if target_net else 0,
        tau=tau,
        double=double,
        reads_target_q="target_q" in reads,
    )
    if compilable(agent):
        return agent
    return agent._replace(
        objective=called_compiled(objective, "q_values", "gradient"),
        replay=called_compiled(memory, "sample", "gather"),
    )


def _td_target(choice: Any, munchausen: Munchausen, supplied: dict[str, Any]) -> Any:
    built_in = {
        "max": targets.Max(),
        "expected": targets.Expected(),
        "munchausen": targets.Munchausen(*msgspec.structs.astuple(munchausen)),
    }
    return built_in[choice] if choice in built_in else own.td_target(choice, supplied)


def _head(
    choice: Any, loss: Any, atoms: int, ends: tuple[Any, Any], grows: bool, supplied: dict[str, Any]
) -> Any:
    if choice == "mean":
        return heads.Mean(LOSSES[loss] if loss in LOSSES else own.loss(loss, supplied))
    if choice == "quantile":
        return heads.Quantile(atoms)
    if choice != "categorical":
        return own.head(choice, supplied)
    if None in ends or ends[0] >= ends[1]:
        raise InputError("the categorical head needs an agent.v_min below its agent.v_max")
    return heads.Categorical(np.linspace(*ends, atoms, dtype=np.float32), atoms, grows, np.zeros(2))
