"""DQN's config: its keys, and the parts that they choose."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from rl.agents.deep import own, targets
from rl.agents.deep.bootstrap import Bootstrap, Unread
from rl.agents.deep.choices import Atoms, HeadChoice, LossChoice, Scale, make_head, request
from rl.agents.deep.diagnostics import gradient_cosine
from rl.agents.deep.dqn import Dqn
from rl.agents.deep.objective import Objective
from rl.agents.encode import features_for
from rl.agents.explorers import ExplorerChoice, make_explorer, require_policy
from rl.agents.proxy import Proxy, called_compiled
from rl.agents.replay import PRIORITIZED, RECENT, UNIFORM, make_replay
from rl.agents.schedule import CONSTANT, COOLING, Budget, Ramp, Temperature, takes_dicts
from rl.agents.tally import tally
from rl.core import Count, Finite, Natural, NonNegative, Positive, Probability, Spec
from rl.errors import InputError
from rl.jit import compilable
from rl.nets import plan
from rl.nets.backend import Backend, build_network
from rl.nets.optimizers import OptimizerChoice

BatchSize = Annotated[int, Meta(ge=1, le=1_000_000)]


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
    loss: LossChoice = "squared",
    max_grad_norm: Positive | None = None,
    lr_scale: Ramp = CONSTANT,
    init_std: NonNegative | None = None,
    normalize: bool = False,
    reward_scale: Scale = 1.0,
    double: bool = False,
    dueling: bool = False,
    n_step: Count = 1,
    prioritized: bool = False,
    priority_alpha: Probability = 0.6,
    priority_beta: Ramp = CONSTANT,
    td_target: Literal["max", "expected", "munchausen"] | Callable[..., Any] = "max",
    munchausen: Munchausen = PAPERS,
    head: HeadChoice = "mean",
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
    optimizer: OptimizerChoice = None,
    log_gradient_cosine: bool = False,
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
    head_part = make_head(head, loss, atoms, (v_min, v_max), grow_support, supplied)
    scale = float(reward_scale) if head in ("mean", "quantile") else 1.0
    target_part = _td_target(td_target, munchausen, scale, supplied)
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
    objective = Objective(head_part, spec.n_actions, dueling, tally(), scale)
    policy = behaviour if "next_policy" in reads else Unread(np.zeros(0))
    bootstrap = Bootstrap(objective, target_part, policy)

    layers = network or plan.Options(hidden, activation, layer_norm, noisy * noisy_std)
    wanted = request(
        spec, features.width, objective, layers, optimizer, max_grad_norm, init_std, device
    )
    net = build_network(wanted, backend, weights_rng)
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
        bootstrap=bootstrap,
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
        cosine=gradient_cosine(len(net.flat_gradient()) if log_gradient_cosine else 0),
    )
    if compilable(agent):
        return agent
    return agent._replace(
        objective=called_compiled(objective, "q_values"),
        bootstrap=called_compiled(bootstrap, "gradient"),
        replay=called_compiled(memory, "sample", "gather", "foresee"),
    )


def _td_target(choice: Any, keys: Munchausen, scale: float, supplied: dict[str, Any]) -> Any:
    """A target works in the task's own units, but Munchausen's keys suit rewards of about 1."""
    built_in = {
        "max": targets.Max(),
        "expected": targets.Expected(),
        "munchausen": targets.Munchausen(keys.tau / scale, keys.alpha, keys.floor / scale),
    }
    return built_in[choice] if choice in built_in else own.td_target(choice, supplied)
