"""PQN's config: its keys, and the parts that they choose."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rl.agents.deep.choices import Atoms, HeadChoice, LossChoice, Scale, make_head, request
from rl.agents.deep.objective import Objective
from rl.agents.deep.pqn import Pqn
from rl.agents.deep.rollout import make_rollout
from rl.agents.encode import features_for
from rl.agents.explorers import ExplorerChoice, make_explorer
from rl.agents.proxy import called_compiled
from rl.agents.schedule import CONSTANT, COOLING, Budget, Ramp, Temperature, takes_dicts
from rl.agents.tally import tally
from rl.core import Copies, Count, Finite, NonNegative, Positive, Probability, Spec
from rl.errors import InputError
from rl.jit import compilable
from rl.nets import plan
from rl.nets.backend import Backend, build_network
from rl.nets.optimizers import OptimizerChoice


@takes_dicts
def pqn(
    spec: Spec,
    rng: np.random.Generator,
    budget: Budget,
    device: str,
    *,
    n_envs: Copies,
    rollout_steps: Count,
    minibatches: Count,
    epochs: Count,
    lam: Probability,
    lr: NonNegative,
    epsilon: Ramp,
    hidden: Sequence[Count],
    reward_scale: Scale = 1.0,
    lr_scale: Ramp = CONSTANT,
    loss: LossChoice = "squared",
    max_grad_norm: Positive | None = 10.0,
    head: HeadChoice = "mean",
    atoms: Atoms = 51,
    v_min: Finite | None = None,
    v_max: Finite | None = None,
    grow_support: bool = False,
    dueling: bool = False,
    explorer: ExplorerChoice = "epsilon_greedy",
    boltzmann_temperature: Temperature = COOLING,
    activation: plan.ActivationName = "relu",
    layer_norm: bool = True,
    init_std: NonNegative | None = None,
    normalize: bool = False,
    backend: Backend = "auto",
    network: Callable[..., Any] | None = None,
    optimizer: OptimizerChoice = "radam",
) -> Pqn:
    size = n_envs * rollout_steps
    if minibatches > size:
        raise InputError(
            f"agent.minibatches={minibatches} is more than a rollout's {size} steps, "
            "which are agent.n_envs × agent.rollout_steps"
        )
    rollout = make_rollout(spec, n_envs, rollout_steps)
    weights_rng, order_rng, parts_rng = rng.spawn(3)
    supplied = {"spec": spec, "rng": parts_rng, "budget": budget}
    low, high = (None if end is None else end * reward_scale for end in (v_min, v_max))
    head_part = make_head(head, loss, atoms, (low, high), grow_support, supplied)
    features = features_for(spec, normalize)
    objective = Objective(head_part, spec.n_actions, dueling, tally())
    layers = network or plan.Options(hidden, activation, layer_norm)
    wanted = request(
        spec, features.width, objective, layers, optimizer, max_grad_norm, init_std, device
    )
    agent = Pqn(
        net=build_network(wanted, backend, weights_rng),
        features=features,
        objective=objective,
        explorer=make_explorer(
            explorer, spec, rng, budget, epsilon, boltzmann_temperature, np.float32
        ),
        rollout=rollout,
        next_q=np.zeros((n_envs, spec.n_actions), np.float32),
        lr=lr_scale.over(budget, lr),
        gamma=float(spec.gamma),
        lam=float(lam),
        reward_scale=float(reward_scale),
        task_copies=n_envs,
        size=size,
        minibatches=minibatches,
        epochs=epochs,
        rng=order_rng,
    )
    if compilable(agent):
        return agent
    return agent._replace(
        objective=called_compiled(objective, "q_values", "gradient"),
        rollout=called_compiled(rollout, "add", "note_values", "returns", "gather"),
    )
