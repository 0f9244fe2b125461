import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import run, start, train

import rl
from rl.agents.deep.dqn import td_loss
from rl.jit.matmul import matmul
from rl.nets.compiled.net import make_mlp
from rl.nets.torch_net import as_module


def flat(module, field="data"):
    return np.concatenate([getattr(p, field).numpy().T.ravel() for p in module.parameters()])


@given(
    st.sampled_from([1, 4, 6, 12]), st.integers(1, 40), st.sampled_from([2, 16, 48]), st.booleans()
)
def test_matmul(rows, inner, columns, transposed):
    rng = np.random.default_rng(inner)
    a, b = rng.random((rows, inner), np.float32), rng.random((inner, columns), np.float32)
    out = np.full((rows, columns), np.nan, np.float32)
    matmul(np.asfortranarray(a) if transposed else a, b, out)
    np.testing.assert_allclose(out, a @ b, rtol=1e-5)


@pytest.mark.parametrize("sizes", [(1, 2), (2, 10, 4), (4, 64, 64, 2), (16, 32, 7, 16, 3)])
@pytest.mark.parametrize(
    ("batch", "huber", "clip"), [(1, False, np.inf), (32, True, np.inf), (7, False, 0.3)]
)
def test_the_fused_mlp_matches_torch_update_by_update(sizes, batch, huber, clip):
    rng = np.random.default_rng(0)
    mlp = make_mlp(sizes, rng, None, clip)
    module = as_module(mlp)
    target, torch_target = mlp.clone(), copy.deepcopy(module)
    adam = torch.optim.Adam(module.parameters())
    for update in range(100):
        x = rng.normal(size=(batch, sizes[0])).astype(np.float32)
        actions, y = rng.integers(sizes[-1], size=batch), 2 * rng.normal(size=batch)
        weights, lr = rng.random(batch), 1e-3 * (1 - update / 200)
        q, tape = mlp.forward(x)
        dq, loss, _, _ = td_loss(q, actions, q[range(batch), actions] - y, weights, huber)
        mlp.descend(tape, dq, lr)
        target.follow(mlp, 0.1)

        expected = module(torch.tensor(x))
        measure = torch.nn.functional.huber_loss if huber else torch.nn.functional.mse_loss
        each = measure(expected[range(batch), actions], torch.tensor(y).float(), reduction="none")
        torch_loss = (each * torch.tensor(weights)).mean()
        adam.zero_grad()
        torch_loss.backward()
        np.testing.assert_allclose(q, expected.detach(), atol=2e-5)
        np.testing.assert_allclose(mlp.grad, flat(module, "grad"), atol=5e-5)
        assert loss == pytest.approx(torch_loss.item(), abs=1e-4)
        torch.nn.utils.clip_grad_norm_(module.parameters(), clip)
        adam.param_groups[0]["lr"] = lr
        adam.step()
        for old, new in zip(torch_target.parameters(), module.parameters()):
            old.data = 0.9 * old.data + 0.1 * new.data
    np.testing.assert_allclose(mlp.weights, flat(module), atol=2e-5)
    np.testing.assert_allclose(target.weights, flat(torch_target), atol=2e-5)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "agent.replay=false agent.train_every=2 agent.n_step=2",
        "agent.target_net=false agent.sampling=recent agent.init_std=0.1",
        "agent.loss=huber agent.max_grad_norm=0.1 agent.tau=0.1",
        "agent.double=true agent.dueling=true agent.n_step=3 agent.prioritized=true",
    ],
)
def test_both_backends_train_alike(options):
    words = f"env=cartpole steps=100 agent.epsilon=1 {options}"
    words += " agent.learning_starts=0" * ("replay=false" not in options)
    words += " agent.target_every=7" * ("target_net=false" not in options)
    fused, general = (
        train(f"{words} agent.lr=3e-4 agent.backend={b}").agent for b in ("fused", "torch")
    )
    assert abs(fused.net.weights - start(words).agent.net.weights).max() > 1e-3
    np.testing.assert_allclose(fused.net.weights, flat(general.net.module), atol=5e-5)


def test_stored_fused_weights_load_into_torch():
    agent = rl.load_agent(run("env=cartpole steps=700 agent.normalize=false").path[0])
    obs = [0.1, -0.2, 0.03, 0.4]
    np.testing.assert_allclose(
        agent.module()(torch.tensor(obs)).detach(), agent.q_values(obs), rtol=1e-5
    )


def test_any_module_and_optimizer():
    layers = "[{_target_:torch.nn.Linear,in_features:2,out_features:4},{_target_:torch.nn.Dropout}]"
    words = f"steps=300 agent.network._target_=torch.nn.Sequential agent.network._args_={layers}"
    runs = run(f"{words} agent.optimizer._target_=torch.optim.SGD agent.optimizer.momentum=0.5")
    agent = rl.load_agent(runs.path[0])
    assert agent.agent.net.optimizer.defaults["momentum"] == 0.5
    assert agent.q_values(0).tolist() == agent.q_values(0).tolist()  # dropout is off
    with pytest.raises(rl.InputError, match=r"to \(2, 2\), not \(2, 4\)"):
        run("agent.network=torch.nn.Identity")
