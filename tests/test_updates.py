"""One whole update of each agent and switch, against its formula written separately."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import choices, start
from torch.nn import functional as F

from rl import loop
from rl.core import Clock, Transition
from rl.jit.many import many
from rl.nets import modules, plan
from rl.nets.compiled import conversion, tracing

N, GAMMA, LR, EPSILON = 12, 0.9, 0.05, 0.3
SHARED = (
    f"env=acrobot env.gamma={GAMMA} agent.hidden=[7] agent.batch_size=16 agent.lr={LR} "
    "agent.lr_scale=1 agent.optimizer._target_=torch.optim.SGD agent.normalize=false"
)
SUPPORT = "agent.atoms=7 agent.v_min=-3 agent.v_max=6"
REFINED = "agent.double=true agent.dueling=true agent.n_step=3 agent.prioritized=true"
SWITCHES = [
    "agent=dqn",
    "agent.loss=huber",
    "agent.double=true",
    "agent.dueling=true",
    "agent.n_step=3",
    "agent.prioritized=true",
    "agent.target_net=false",
    "agent.max_grad_norm=0.1",
    "agent.reward_scale=0.25 agent.loss=huber agent.prioritized=true",
    "agent.reward_scale=0.25 agent=munchausen agent.munchausen.tau=0.4",
    "agent.reward_scale=4 agent=qr_dqn agent.atoms=5 agent.dueling=true",
    "agent.noisy=true agent.layer_norm=true agent.activation=tanh",
    f"{REFINED} agent.loss=huber",
    f"agent=c51 {SUPPORT}",
    "agent=qr_dqn agent.atoms=5",
    f"agent=qr_dqn agent.atoms=5 {REFINED}",
    "agent=munchausen agent.munchausen.tau=0.4",
    f"agent=munchausen agent.munchausen.tau=0.4 {REFINED}",
    f"agent=deep_sarsa agent.epsilon={EPSILON}",
    "agent=deep_sarsa agent.explorer=boltzmann agent.boltzmann_temperature=0.5 agent.double=true",
    f"agent=rainbow {SUPPORT}",
    f"agent=c51 {SUPPORT} agent.td_target=expected agent.epsilon={EPSILON}",
]


def in_torch(net, keys):
    """A module with the network's weights and its latest noise."""
    if not isinstance(net, tuple):
        return copy.deepcopy(net.module).train()
    outputs = (3 + keys["dueling"]) * (1 if keys["head"] == "mean" else keys["atoms"])
    options = plan.Options([7], keys["activation"], keys["layer_norm"], float(keys["noisy"]))
    module = modules.from_plan(plan.mlp(6, outputs, options))
    conversion.load_weights(module, net.weights, tracing.trace(module, (6,))[0].slots)
    noise = torch.tensor(net.noise)
    for layer in module if keys["noisy"] else ():
        if isinstance(layer, modules.NoisyLinear):
            inputs, outputs, noise = noise.tensor_split(
                np.cumsum(layer.weight_mu.shape[::-1]).tolist()
            )
            layer.noise = [outputs, inputs]
    return module.train()


def n_step_return(steps, row, n):
    total = 0.0
    for k, t in enumerate(steps[row : row + n]):
        total += GAMMA**k * t.reward
        if t.terminated or t.truncated:
            break
    return total, t.next_obs, 0.0 if t.terminated else GAMMA ** (k + 1)


def reference(keys, online, target, step, reward, next_obs, discount):
    """One transition's loss and priority."""
    atoms, reward = torch.linspace(-3, 6, 7), reward * keys["reward_scale"]

    def outputs(net, obs):
        z = net(torch.tensor(obs)[None]).reshape(3 + keys["dueling"], -1)
        return z[3] + z[:3] - z[:3].mean(0) if keys["dueling"] else z

    def q(net, obs):
        z = outputs(net, obs).detach()
        return z.softmax(1) @ atoms if keys["head"] == "categorical" else z.mean(1)

    judging, choosing = q(target, next_obs), q(online if keys["double"] else target, next_obs)
    future, greedy = judging[choosing.argmax()], F.one_hot(choosing.argmax(), 3)
    if keys["td_target"] == "expected":
        boltzmann = keys["explorer"] == "boltzmann"
        policy = (choosing / 0.5).softmax(0) if boltzmann else (1 - EPSILON) * greedy + EPSILON / 3
        future = policy @ judging
    if keys["td_target"] == "munchausen":
        log_policy = (choosing / 0.4).log_softmax(0)
        future = log_policy.exp() @ (judging - 0.4 * log_policy)
        reward += 0.9 * (0.4 * (q(target, step.obs) / 0.4).log_softmax(0)[step.action]).clamp(-1, 0)
    z, next_z = outputs(online, step.obs)[step.action], outputs(target, next_obs).detach()
    next_z, y = next_z[choosing.argmax()], reward + discount * future
    reward = y - discount * judging[choosing.argmax()]
    if keys["head"] == "mean":
        measure = F.huber_loss if keys["loss"] == "huber" else F.mse_loss
        return measure(z[0], y.float()), abs(z[0] - y).item()
    if keys["head"] == "quantile":
        u = (reward + discount * next_z)[None, :] - z[:, None]
        levels = torch.tensor([0.1, 0.3, 0.5, 0.7, 0.9])[:, None]
        huber = F.huber_loss(u, torch.zeros_like(u), reduction="none")
        loss = (abs(levels - (u < 0).float()) * huber).mean(1).sum()
    else:  # equation 7 of Bellemare et al.
        moved = (reward + discount * atoms).clamp(-3, 6)
        masses = (1 - abs(moved[None, :] - atoms[:, None]) / 1.5).clamp(0, 1) @ next_z.softmax(0)
        loss = -masses @ z.log_softmax(0)
    return loss, loss.item()


@pytest.mark.parametrize("backend", ["fused", "torch"])
@pytest.mark.parametrize("switches", SWITCHES)
def test_an_update_follows_its_formula(switches, backend):
    training = start(f"{SHARED} {switches} agent.backend={backend}", compile=False)
    agent, keys, rng = training.agent, training.config["agent"], np.random.default_rng(0)
    if keys["target_net"]:  # so that the two networks differ
        other = start(f"{SHARED} {switches} agent.backend={backend}", 1, compile=False).agent
        agent.target.polyak_update(other.net, 1.0)
    observations = 3 * rng.normal(size=(N + 1, 6)).astype(np.float32)
    steps = [
        Transition(observations[i], i % 3, 2 * rng.normal(), observations[i + 1], i == 3, i == 7)
        for i in range(N)
    ]
    for step in steps:
        agent.replay.add(step)
    size, replay = N - keys["n_step"] + 1, getattr(agent.replay, "part", agent.replay)
    priorities = (np.arange(size) + 1.0) ** keys["priority_alpha"]
    replay.update_priorities(np.arange(size), np.arange(size) + 1.0)
    rows = copy.deepcopy(replay).sample(0.0)[0]
    weights = priorities[rows] ** -0.4 if keys["prioritized"] else np.ones(16)
    before = in_torch(agent.net, keys).state_dict()

    agent.update(Clock(0, 0))

    after, online, target = (in_torch(net, keys) for net in (agent.net, agent.net, agent.target))
    for net in {online, target} if not keys["target_net"] else {online}:
        net.load_state_dict(before)
    found = [
        reference(keys, online, target, steps[row], *n_step_return(steps, row, keys["n_step"]))
        for row in rows
    ]
    loss = sum(w * each for w, (each, _) in zip(weights / weights.max(), found)) / 16
    online.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(online.parameters(), keys["max_grad_norm"] or np.inf)
    assert agent.scalars(Clock(0, 0))["train/loss"] == pytest.approx(loss.item(), rel=1e-4)
    for old, new in zip(online.parameters(), after.parameters()):
        assert old.grad.any()
        np.testing.assert_allclose((old - new).detach() / LR, old.grad, rtol=1e-3, atol=2e-5)
    if keys["prioritized"]:
        leaves = replay.tree[len(replay.tree) // 2 :]
        expected = np.array([priority for _, priority in found]) ** keys["priority_alpha"]
        np.testing.assert_allclose(leaves[rows], expected, rtol=1e-3)


def tabular_reference(agent, keys, q, steps):
    """The textbook's boxes, on a dense table."""
    z, n = np.zeros_like(q), keys.get("n_step", 1)

    def ahead(k):
        values = q[steps[k].next_obs]
        if agent == "expected_sarsa":
            return 0.5 * values.max() + 0.5 * values.mean()
        return values.max() if agent == "q_learning" else values[steps[k + 1].action]

    for k, t in enumerate(steps):
        future = 0 if t.terminated else ahead(k)
        if agent == "sarsa_lambda":
            error = t.reward + GAMMA * future - q[t.obs, t.action]
            z[t.obs, t.action] = 1 + z[t.obs, t.action] * (keys["traces"] == "accumulating")
            q += 0.3 * error * z
            z *= GAMMA * keys["lam"]
            continue
        for first in range(max(0, k - n + 1), k + 1 if t.terminated else k - n + 2):
            target = sum(GAMMA**i * x.reward for i, x in enumerate(steps[first : k + 1]))
            pair = steps[first].obs, steps[first].action
            q[pair] += 0.3 * (target + GAMMA ** (k + 1 - first) * future - q[pair])
    return q


@pytest.mark.parametrize(
    "words",
    [
        *(
            f"{x} agent.n_step={n}"
            for x in ("q_learning", "sarsa", "expected_sarsa")
            for n in (1, 3)
        ),
        "sarsa_lambda agent.lam=0.6 agent.traces=replacing",
        "sarsa_lambda agent.lam=0.6 agent.traces=accumulating",
    ],
)
def test_a_tabular_episode_follows_the_textbook(words, interpreted):
    settings = f"env=windy env.gamma={GAMMA} agent.lr=0.3 agent.lr_scale=1 agent.epsilon=0.5"
    training = start(f"{settings} time_limit=false agent={words}")
    agent, steps = training.agent, []
    agent.table.q[:] = first = np.random.default_rng(0).normal(size=agent.table.q.shape)
    watched = SimpleNamespace(
        act=agent.act, learn=lambda t, c: (steps.append(t), agent.learn(t, c))
    )
    loop.loop(many([training.env]), watched, training.track, 10**5, 1)
    keys = choices(f"{settings} agent={words}")[0].config["agent"]
    assert steps[-1].terminated and len(steps) > len({t[:2] for t in steps})
    np.testing.assert_allclose(
        agent.table.q, tabular_reference(keys["name"], keys, first, steps), atol=1e-5
    )


def test_bins_read_every_dimension():
    rows = start(
        "env=mountain_car agent=sarsa agent.bins=3 agent.tilings=1", compile=False
    ).agent.table.rows
    centres = [np.float32([x, v]) for x in (-0.9, -0.3, 0.3) for v in (-0.05, 0, 0.05)]
    assert [rows.row(obs) for obs in centres] == list(range(9))


@pytest.mark.parametrize(("normalize", "seen"), [(True, [1, -0.5]), (False, [0.6, -0.035])])
def test_normalize_maps_the_bounds_to_one(normalize, seen):
    words = f"env=mountain_car agent.normalize={normalize} agent.hidden=[] agent.init_std=0"
    agent = start(words, compile=False).agent
    agent.net.weights[:] = [1, 0, 0, 0, 1, 0, 0, 0, 0]
    np.testing.assert_allclose(agent.q_values(np.float32([0.6, -0.035]))[:2], seen, atol=1e-6)
