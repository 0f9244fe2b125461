"""DQN's built-in parts at work, and a user's own."""

from pathlib import Path

import numpy as np
import pytest
import torch
from support import CUSTOM, EXAMPLES, final, results, run, start, stop_after, train, write
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rl
from rl import loop
from rl.core import Clock
from rl.jit import compilable
from rl.jit.many import many

NOW = Clock(0, 0)
EARLY = (
    "agent.learning_starts=10 agent.batch_size=8 agent.hidden=[8] eval.every=1e9 eval.episodes=1"
)
COIN = (
    "start: a\nstates: {a: {x: [{p: 0.5, reward: -1, next: b}, {p: 0.5, reward: 3, next: b}]}, b: }"
)


def learned_outputs(agent):
    write("coin.yaml", COIN)
    net = train(f"env=mdp env.file=coin.yaml agent={agent} agent.lr=0.01 steps=4000").agent
    return net.net.predict(net.features.encode(np.zeros((1, 1), int)), False)[0], net


def test_c51_learns_both_returns():
    logits, agent = learned_outputs("c51")
    chances, support = np.exp(logits) / np.exp(logits).sum(), agent.objective.head.support
    assert (support[0], support[-1]) == (-1, 3)
    np.testing.assert_allclose(chances[[0, -1]], 0.5, atol=0.05)


def test_qr_dqn_learns_both_returns():
    """The Huber loss draws a quantile τ < 1/2 in from the return by τ / (1 − τ)."""
    quantiles, _ = learned_outputs("qr_dqn agent.atoms=10")
    inset = np.array([0.05, 0.15, 0.25]) / np.array([0.95, 0.85, 0.75])
    np.testing.assert_allclose(
        quantiles[[0, 1, 2, 9, 8, 7]], [*(inset - 1), *(3 - inset)], atol=0.1
    )


@pytest.mark.parametrize(
    ("task", "ends"),
    [
        ("env=cartpole", (0, 100)),
        ("env=cartpole env.gamma=0.9", (0, 10)),
        ("env=mountain_car", (-200, 0)),
        ("env=maze", (-1, 1)),
        ("env=cliff", (-113, 0)),
        ("env=gym env.id=Acrobot-v1", (-100, 0)),
    ],
)
def test_the_support_fits_the_task(task, ends):
    keys = start(f"{task} agent=c51", compile=False).config["agent"]
    assert (keys["v_min"], keys["v_max"]) == ends


def test_a_guessed_support_grows_to_a_reward_that_the_trial_missed():
    words = "env=gym env.id=habits:Jackpot agent=c51 steps=6000 agent.lr=0.01 agent.buffer_size=500"
    assert start(words, compile=False).config["agent"]["v_max"] == 1
    agent = rl.load_agent(run(f"{words} eval.every=1e9").path[0])
    assert agent.q_values(0)[0] == pytest.approx(50, rel=0.05)


def test_a_written_support_stays_and_its_misfit_is_logged(interpreted):
    words = (
        "env=cartpole agent=c51 agent.v_min=-1 agent.v_max=0.5 agent.learning_starts=0 steps=200"
    )
    assert train(words).points[-1]["train/outside_support"] > 0


@pytest.mark.parametrize("agent", ["c51", "qr_dqn", "munchausen", "deep_sarsa", "rainbow"])
def test_each_agent_takes_the_mazes_shortest_path_and_obeys_legal_actions(agent):
    assert train(f"agent={agent}").points[-1]["eval/length"] == 4
    assert train(f"env=student agent={agent}").points[-1]["exact/regret"] == 0


def test_compiled_and_interpreted_rainbow_are_alike():
    compiled, plain = (start(f"env=cartpole agent=rainbow {EARLY} steps=60") for _ in "ab")
    compiled.drive(60, 99)
    loop.loop(many([plain.env]), plain.agent, plain.track, 60, 99)
    np.testing.assert_allclose(compiled.agent.net.weights, plain.agent.net.weights, atol=1e-5)


@pytest.mark.parametrize(
    "words",
    [
        "agent=rainbow",
        "agent=rainbow agent.backend=torch",
        "agent.td_target=own_parts.PlainSoft",
        "agent.network=own_parts.Warming",
    ],
)
def test_a_stopped_run_resumes_exactly(words, monkeypatch, interpreted):
    words = f"env=cartpole {words} {EARLY.replace('agent.hidden=[8]', '')} steps=120 log.every=10"
    run(f"{words} out=unbroken")
    stop_after(words, 65, monkeypatch)
    assert list(Path("runs").rglob("checkpoint.pkl"))
    run(words)
    assert results("runs") == results("unbroken")


@pytest.mark.parametrize(
    "words",
    ["agent.noisy=true", "agent.noisy=true agent.backend=torch", "agent.network=own_parts.Noisy"],
)
def test_noise_explores_in_training_and_is_off_in_evaluation(words):
    agent = start(f"env=cartpole agent.epsilon=0 {words}", compile=False).agent
    obs = np.float32([1, 1, 0.1, 1])
    before = agent.q_values(obs).tolist()
    assert {agent.act(obs, NOW) for _ in range(300)} == {0, 1}
    assert agent.q_values(obs).tolist() == before


@pytest.mark.parametrize("agent", ["dqn", "sarsa"])
def test_boltzmann_exploration(agent):
    words = f"agent={agent} agent.explorer=boltzmann agent.boltzmann_temperature=2"
    explorer = start(words, compile=False).agent
    explorer = explorer.table.explorer if agent == "sarsa" else explorer.explorer
    values = np.array([0, 2 * np.log(3), -np.inf, 0])
    shares = np.bincount([explorer.act(values, NOW) for _ in range(3000)]) / 3000
    np.testing.assert_allclose(shares, [0.2, 0.6, 0, 0.2], atol=0.03)
    assert explorer.expectation(values, NOW) == pytest.approx(1.2 * np.log(3))


def test_tied_weights_are_blended_once():
    agent = start("env=cartpole agent.network=own_parts.tied", compile=False).agent
    with torch.no_grad():
        agent.net.module[0].weight.fill_(1)
        agent.target.module[0].weight.fill_(0)
    agent.target.polyak_update(agent.net, 0.1)
    np.testing.assert_allclose(agent.target.module[0].weight.detach(), 0.1)


def test_gradients_are_clipped_on_a_device_without_foreach():
    net = start("agent.backend=torch agent.max_grad_norm=1", compile=False).agent.net
    net.parameters = [torch.nn.Parameter(torch.ones(2, device="meta"))]
    net.parameters[0].grad = before = torch.ones(2, device="meta")
    net.step(0.0)
    assert before._version > 0


def test_a_users_module_and_optimizer_run_compiled_and_load_into_torch(capsys):
    words = "env=cartpole steps=600 agent.normalize=false agent.network=own_parts.normed"
    runs = run(f"{words} agent.optimizer._target_=torch.optim.RMSprop agent.optimizer.eps=0.01")
    agent, obs = rl.load_agent(runs.path[0]), [0.1, -0.2, 0.03, 0.4]
    assert list(runs.backend) == ["compiled"] and "note" not in capsys.readouterr().err
    np.testing.assert_allclose(
        agent.module()(torch.tensor(obs)).detach(), agent.q_values(obs), 1e-4
    )


def test_what_cannot_be_compiled_runs_in_torch_and_says_why_once(capsys):
    words = f"{EARLY} steps=20 workers=1 agent.optimizer._target_=torch.optim.Adagrad"
    assert set(run(f"{words} agent.lr=0.1,0.2").backend) == {"torch"}
    assert capsys.readouterr().err.count("in torch, because its optimizer is Adagrad") == 1
    with pytest.raises(rl.InputError, match=r"cannot compile.*Adagrad"):
        run(f"{words} agent.backend=fused")


def test_a_target_gives_the_same_run_compiled_interpreted_and_in_torch(capsys, interpreted):
    words = f"env=cartpole {EARLY} steps=100 agent.epsilon=1 agent.td_target=own_parts."
    forms = "Soft", "Soft agent.backend=torch", "SoftWithScipy", "PlainSoft"
    runs = [run(words + form) for form in forms]
    assert [each.backend[0] for each in runs] == ["compiled", "torch", "python", "python"]
    values = [rl.load_agent(each.path[0]).q_values([0, 1, 0, 1]) for each in runs]
    np.testing.assert_allclose(values, [values[0]] * 4, atol=1e-4)
    assert (
        abs(
            values[0] - rl.load_agent(run(words.rpartition(" ")[0]).path[0]).q_values([0, 1, 0, 1])
        ).max()
        > 1e-3
    )
    said = capsys.readouterr().err
    assert "'logsumexp'" in said and "(own_parts.py, line" in said and "@rl.jit.part" in said


def test_the_example_target_is_short_and_compiled():
    code = (EXAMPLES / "mellowmax.py").read_text().splitlines()[1:]
    training = start("env=student agent.td_target=mellowmax.Mellowmax", examples=True)
    assert compilable(training.agent) and sum(map(bool, code)) <= 15


@pytest.mark.parametrize("backend", ["fused", "torch"])
def test_a_part_logs_scalars_and_histograms(backend, monkeypatch, interpreted):
    words = f"env=cartpole {EARLY} steps=100 log.every=20 agent.td_target=own_parts.Soft"
    stop_after(words := f"{words} agent.backend={backend}", 50, monkeypatch)
    runs = run(words)
    assert 0 < final(runs, "soft/gap")[0] <= np.log(2)
    board = EventAccumulator(runs.path[0], {"histograms": 0}).Reload().Histograms("soft/gaps")
    assert [(each.step, each.histogram_value.num) for each in board] == [
        (20 * n, 64) for n in range(6)
    ]


@pytest.mark.parametrize("backend", ["fused", "torch"])
def test_a_users_loss_and_head(backend, interpreted):
    words = f"env=cartpole {EARLY} steps=80 agent.backend={backend}"
    forms = "", "agent.loss=own_parts.Squared", "agent.head={_target_:own_parts.Ensemble,width:1}"
    values = [train(f"{words} {form}").agent.q_values(np.ones(4, np.float32)) for form in forms]
    np.testing.assert_allclose(values, [values[0]] * 3, atol=1e-5)


@pytest.mark.parametrize("agent", ["dqn", "deep_sarsa", "expected_sarsa"])
def test_a_users_explorer_serves_tables_and_networks(agent, interpreted):
    training = train(f"env=student agent={agent} agent.explorer=own_parts.Ranked steps=300")
    assert compilable(training.agent) and "train/epsilon" not in training.points[-1]


def test_an_explorer_may_keep_state_of_its_own():
    runs = run("env=corridor agent=q_learning agent.explorer=own_parts.Sticky steps=15 seed=0,1")
    assert rl.load_episodes(runs).length.tolist() == [5, 10] * 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("agent.loss={_target_:own_parts.Squared,factor:1}", "gradient of agent.loss"),
        ("agent.head._target_=own_parts.Ensemble agent.head.factor=-2", "gradient of agent.head"),
        ("agent.td_target=own_parts.Squared", "needs target"),
        ("agent.td_target=own_parts.Silent", "must return one finite number, not None"),
        ("agent.explorer=own_parts.Decaying", r"own_parts\.py, line \d+\); .* in an array"),
        ("agent.td_target=mellow", "one of max, expected, munchausen"),
        ("agent.td_target=own_parts.Soft agent.double=true", "choosing_q"),
        ("agent=deep_sarsa agent.explorer=own_parts.Sticky", "give it `policy`"),
        ("agent=expected_sarsa agent.explorer=own_parts.Sticky", "give it `policy`"),
        ("agent=c51 agent.loss=huber", "a loss of its own"),
        ("agent=c51 agent.loss=own_parts.Squared", "a loss of its own"),
        ("agent.loss=own_parts.WrongFarOut", "gradient of agent.loss"),
        ("agent=rainbow agent.network=own_parts.normed", "never explore"),
        ("agent.optimizer._target_=torch.optim.LBFGS", "closure"),
        ("env=student agent.explorer=own_parts.Sticky", "illegal actions"),
        ("env=student agent.td_target=own_parts.Average", "if an action is illegal"),
        ("agent=c51 agent.v_min=5 agent.v_max=5", "below"),
        ("agent.explorer=boltzmann agent.epsilon=0.3", "does not use it"),
        ("agent.optimizer._target_=torch.optim.Adam agent.optimizer.eps=-1", "optimizer.eps=-1"),
        ("agent.optimizer._target_=torch.optim.Adam agent.optimizer.epz=1", "no such option"),
        ("agent.network=torch.nn.Identity", r"to \(2, 2\), not \(2, 4\)"),
    ],
)
def test_what_has_no_meaning_is_refused_before_the_sweep(words, message):
    with pytest.raises(rl.InputError, match=message):
        run(words)
    assert not Path("runs").exists()


def test_a_factory_may_pass_its_keys_on_to_dqns():
    words = "steps=300 agent.epsilon.end=0.3"
    own, built_in = (
        train(f"{words} {x}").agent
        for x in ("agent._target_=own_parts.halved agent.lr=0.2", "agent.lr=0.1")
    )
    np.testing.assert_array_equal(own.net.weights, built_in.net.weights)


@pytest.mark.filterwarnings("ignore::rl.StoreWarning")
def test_a_compile_error_names_the_users_line():
    error = run("agent=q_learning agent._target_=own_parts.Typo steps=5").error[0]
    line = (CUSTOM / "own_parts.py").read_text().partition("valus")[0].count("\n") + 1
    assert "'valus'" in error and error.endswith(f"(own_parts.py, line {line})")


@pytest.mark.parametrize(("own", "built_in"), [("Delegating", "munchausen"), ("Editing", "max")])
def test_a_target_may_delegate_or_edit_its_sample(own, built_in, interpreted):
    words = f"env=cartpole {EARLY} steps=60 agent.td_target="
    ours, theirs = (train(words + x).agent.net.weights for x in (built_in, f"own_parts.{own}"))
    np.testing.assert_allclose(theirs, ours, atol=1e-5)


def test_a_stored_agent_has_what_a_plain_head_learned(interpreted):
    words, obs = (
        f"env=cartpole {EARLY} steps=40 agent.head=own_parts.Offset",
        np.ones(4, np.float32),
    )
    stored = rl.load_agent(run(words).path[0]).q_values(obs)
    assert stored.min() > 20 and stored.tolist() == train(words).agent.q_values(obs).tolist()
