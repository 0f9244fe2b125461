"""An exact answer describes the task that is played, masks included."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from support import CUSTOM, EXAMPLES, TABULAR, final, gym, quick_first, run, start, train

import rl


def solve(words):
    return rl.solve(*words.replace("'", "").split(), config_dir=CUSTOM)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (gym("tenfold_lake"), "paid 10"),
        (gym("Lake", twist="reward"), "paid 10"),
        (gym("Lake", twist="start"), "started in state 1"),
        (gym("Lake", twist="odds"), "probabilities"),
        (gym("Lake", "brought.Tenfold", twist="none"), "paid 10"),
        (gym("Lake", "brought.Twice", twist="none"), "does not list"),
        ("env=gym env.id=Taxi-v4 env.kwargs.fickle_passenger=true", "does not list"),
    ],
)
def test_a_table_that_step_does_not_follow_gives_no_exact_answer(words, reason):
    with pytest.raises(rl.InputError, match=f"no exact answer: .*{reason}"):
        solve(words)
    assert "exact/regret" not in train(f"{words} agent=random steps=1").points[-1]


def test_a_wrapper_that_changes_nothing_keeps_the_exact_answer():
    words = gym("Lake", "gymnasium.wrappers.RecordEpisodeStatistics", twist="none")
    assert solve(words).start_value == pytest.approx(0.99**13)


def test_exact_metrics_stop_when_a_task_leaves_its_table():
    runs = run(f"{gym('Lake', twist='late')} agent=random steps=60000 eval.episodes=1")
    steps = rl.load_scalars(runs).query("tag == 'exact/regret'").step
    assert 0 < steps.max() < 60000 and "does not list" in runs["task.inexact"][0]
    assert "final_regret" not in set(rl.scores(runs).metric)


@pytest.mark.parametrize(("length", "p"), [(300, 1), (20, 0.05)])
def test_the_time_limit_grows_with_an_mdp(length, p):
    states = {
        f"s{i}": {
            "back": {"next": "s0"},
            "on": [
                {"p": p, "next": f"s{i + 1}", "reward": int(i == length - 1)},
                {"p": 1 - p, "next": f"s{i}"},
            ],
        }
        for i in range(length)
    }
    Path("chain.yaml").write_text(yaml.dump({"start": "s0", "states": states | {f"s{length}": {}}}))
    regret = start("env=mdp env.file=chain.yaml agent=random").exact()["exact/regret"]
    step = p / (1 - 0.99 * (1 - p))
    assert regret == pytest.approx(step**length * 0.99 ** (length - 1), rel=1e-3)


@pytest.mark.parametrize("agent", [*TABULAR, "dqn"])
@pytest.mark.parametrize("shown", ["state", "number"])
def test_acting_targets_and_evaluation_obey_a_mask(agent, shown):
    runs = run(f"{gym('Toll', shown=shown)} env.gamma=0.9 agent={agent} steps=3000 eval.every=1e9")
    stored = rl.load_agent(runs.path[0])
    first, second = ((0,), (1,)) if shown == "state" else (([0.25], [1, 1]), ([1.25], [1, 0]))
    assert final(runs) == [-6] and set(rl.load_episodes(runs)["return"]) == {-6}
    assert stored.q_values(*first).max() == pytest.approx(-5.5, abs=0.05)
    assert stored.q_values(*second).tolist() == [pytest.approx(-5, abs=0.05), -np.inf]


@pytest.mark.parametrize("words", [gym("Toll", via="obs"), gym("MethodToll", via="method")])
def test_a_mask_is_found_wherever_it_is_published(words):
    words += " agent=q_learning steps=500"
    assert train(words).points[-1]["eval/return"] == -6
    assert train(f"{words} env.action_mask=false").points[-1]["eval/return"] == -1


@pytest.mark.parametrize("agent", ["q_learning", "dyna_q", "dqn"])
def test_replay_and_models_keep_the_mask_that_each_step_had(agent):
    words = f"{gym('Fork')} env.gamma=1 agent={agent} steps=3000 agent.epsilon=1"
    np.testing.assert_allclose(train(words).agent.q_values(0), [-1, 3], atol=0.05)


def test_a_users_agent_obeys_a_mask_or_is_refused():
    with pytest.raises(rl.InputError, match=r"legal_actions.*env\.action_mask=false"):
        run("env=gym env.id=Taxi-v4 agent=careless")
    assert not Path("runs").exists()
    for agent in "monte_carlo", "soft_q", "qr_dqn":
        words = f"env=gym env.id=Taxi-v4 agent={agent} steps=300 eval.every=300 eval.episodes=1"
        assert list(run(words, EXAMPLES).status) == ["finished"]


def three_forms(number):
    start("env=native_mdp agent=random")  # puts its module on the path
    from brought import draw_mdp

    table = draw_mdp(number)
    states = {
        f"s{state}": {
            f"a{action}": [{"p": p, "next": f"s{to}", "reward": r} for p, to, r, _ in outcomes]
            for action, outcomes in choices.items()
        }
        for state, choices in table.items()
    }
    text = {"start": dict.fromkeys(states, 0.2), "states": states | {"s5": {}}}
    Path("mdp.yaml").write_text(yaml.dump(text))
    q = np.zeros((6, 3))
    for _ in range(500):
        v = np.nan_to_num(np.fmax.reduce(q, axis=1))
        q = np.full((6, 3), np.nan)
        for state, choices in table.items():
            for action, outcomes in choices.items():
                q[state, action] = sum(p * (r + 0.9 * v[to]) for p, to, r, _ in outcomes)
    forms = "env=mdp env.file=mdp.yaml", f"env=native_mdp env.number={number}"
    return [f"{form} env.gamma=0.9" for form in (*forms, gym("GymMdp", number=number))], q


@pytest.mark.parametrize("number", range(8))
def test_one_mdp_in_three_forms_has_one_solution(number):
    forms, q = three_forms(number)
    for form in forms:
        np.testing.assert_allclose(solve(form).q, q, atol=1e-9)


@pytest.mark.parametrize(("number", "agent"), quick_first(1, enumerate([*TABULAR, "dqn"])))
def test_each_agent_converges_on_all_three_forms(number, agent):
    forms, q = three_forms(number)
    settings = "agent.epsilon=1 agent.batch_size=64 steps=30000" if agent == "dqn" else "steps=3e5"
    for form in forms:
        training = train(
            f"{form} agent={agent} agent.lr={0.001 if agent == 'dqn' else 0.03} {settings}"
        )
        learned = np.array([training.agent.q_values(state) for state in range(5)])
        np.testing.assert_array_equal(learned == -np.inf, np.isnan(q[:5]))
        np.testing.assert_allclose(learned.max(axis=1), np.nanmax(q[:5], axis=1), atol=0.2)
        assert training.points[-1]["exact/regret"] < 0.05
        # An on-policy agent's other actions keep the values that they had while it explored.
        assert "sarsa" in agent or np.nanmax(abs(learned - q[:5])) < 0.3
