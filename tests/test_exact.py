from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from support import start, train

import rl
from rl import loop
from rl.agents.uniform import uniform
from rl.envs.finite import FiniteEnv, Mdp, make_tables
from rl.exact import solver


def random_mdp(seed, sure_to_end=True):
    """With dense arrays beside it, for the independent methods."""
    rng = np.random.default_rng(seed)
    n, m = rng.integers(2, 6), rng.integers(1, 4)
    legal = rng.random((n, m)) < 0.7
    legal[:, 0] = True
    p = rng.random((n, m, n + 1)) * (rng.random((n, m, n + 1)) < (0.5 if sure_to_end else 0.15))
    p[np.arange(n)[:, None], np.arange(m), rng.integers(n + 1, size=(n, m))] += 0.3
    p[..., n] += 0.1 * sure_to_end
    p /= p.sum(axis=2, keepdims=True)
    r = rng.integers(-1, 2, p.shape) * (rng.random(p.shape) < 0.6)
    rows = [
        (s, a, t, p[s, a, t], r[s, a, t], 0, t == n)
        for s, a, t in np.ndindex(p.shape)
        if legal[s, a]
    ]
    mdp = Mdp(make_tables(np.eye(n + 1)[0], int(m), rows), range(n + 1), list("abc"[:m]))
    return mdp, legal, p[..., :n], (p * r).sum(axis=2)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.5, 0.99, 1]))
def test_optimal_values_agree_with_linear_programming(seed, gamma):
    mdp, legal, p, r = random_mdp(seed)
    n = len(legal)
    program = linprog(
        np.ones(n), (gamma * p - np.eye(n)[:, None])[legal], -r[legal], bounds=(None, None)
    )
    solution = solver.optimize(mdp, gamma)
    np.testing.assert_allclose(solution.v[:n], program.x, atol=1e-6)
    np.testing.assert_allclose(solution.q[:n][legal], (r + gamma * p @ program.x)[legal], atol=1e-6)


@given(st.integers(0, 10**6))
def test_values_agree_with_rollouts_of_the_real_env(seed):
    mdp, rng = random_mdp(seed)[0], np.random.default_rng(seed)
    track = loop.start(mdp.spec, 10**6)
    env = FiniteEnv(mdp.tables, np.zeros(1, np.int64), rng)
    loop.driver([env], uniform(mdp.spec, rng), track)(10**9, len(track.ended))
    returns = track.ended["return"]
    exact = solver.evaluate(mdp, 1.0, solver.uniform_policy(mdp)).v[0]
    assert abs(returns.mean() - exact) <= 4.5 * returns.std() / np.sqrt(len(returns)) + 1e-9


@pytest.mark.parametrize("seed", range(60))
def test_endless_policies_at_gamma_one_are_the_limit_of_discounting(seed):
    mdp, legal, p, r = random_mdp(seed, sure_to_end=False)
    states = np.arange(len(legal))
    near = np.max(
        [
            np.linalg.solve(np.eye(len(states)) - (1 - 1e-8) * p[states, a], r[states, a])
            for a in product(*map(np.flatnonzero, legal))
        ],
        axis=0,
    )
    limit = np.where(abs(near) > 1e4, np.copysign(np.inf, near), near)
    np.testing.assert_allclose(solver.optimize(mdp, 1.0).v[:-1], limit, atol=1e-3, rtol=1e-3)


def test_the_corridor():
    q = rl.solve("env=corridor").q[:5]
    np.testing.assert_allclose(q["right"], [0.6561, 0.729, 0.81, 0.9, 1])
    np.testing.assert_allclose(q["left"], [0.59049, 0.59049, 0.6561, 0.729, 0.81])


def test_the_student():
    np.testing.assert_allclose(
        rl.solve("env=student", policy="uniform").v[:4] * 13, [-30, -17, 35, 96]
    )
    best = rl.solve("env=student")
    np.testing.assert_allclose(best.v[:4], [6, 6, 8, 10])
    assert best.q.loc["class3", "pub"] == pytest.approx(9.4)
    lazy = {"browsing": "browse", "class1": "browse", "class2": "sleep", "class3": "study"}
    assert rl.solve("env=student", policy=lazy).v.tolist() == [-np.inf, -np.inf, 0, 10, 0]


def test_state_distributions():
    assert rl.solve("env=two_state").after(2)["A"] == pytest.approx(0.72)
    assert rl.solve("env=student").after(50)["end"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("words", "value", "steps"),
    [
        ("env=maze", 0.729, 4),
        ("env=cliff", -13, 13),
        ("env=windy", -15, 15),
        ("env=dyna_maze", 0.95**13, 14),
        ("env=max_bias", 0, 1),
        ("env=frozen_lake", 0.542026, None),
        ("env=gym env.id=FrozenLake-v1", 0.542026, None),
        ("env=gym env.id=Taxi-v4", 6.327464, None),
    ],
)
def test_start_values(words, value, steps):
    exact = rl.solve(*words.split())
    assert exact.start_value == pytest.approx(value, abs=1e-6)
    assert steps in (None, len(exact.mdp.likeliest_path(exact.policy.to_numpy())) - 1)


@pytest.mark.parametrize("settings", ["", "env.gamma=1", "env.gamma=1 env.step_reward=-1"])
def test_a_large_maze_is_crossed_by_the_shortest_path(settings):
    Path("open.txt").write_text("\n".join(["S" + "." * 299, *["." * 300] * 298, "." * 299 + "G"]))
    exact = rl.solve("env=grid", "env.map=open.txt", *settings.split())
    assert len(exact.mdp.likeliest_path(exact.policy.to_numpy())) - 1 == 598


def test_large_tables_are_measured_less_often_and_at_the_end():
    Path("open.txt").write_text("\n".join(["S" + "." * 59, *["." * 60] * 58, "." * 59 + "G"]))
    points = train(
        "env=grid env.map=open.txt agent=sarsa steps=1001 eval.every=10 eval.episodes=1"
    ).points
    assert 1 < sum("exact/regret" in point for point in points) < 50
    assert "exact/regret" in points[-1]


def test_a_looping_policy_has_the_regret_of_the_time_limit():
    training = start("env=cliff agent=sarsa")
    training.agent.table.q[:, 3] = 1  # left, into the wall
    measured = training.exact()
    assert (measured["exact/regret"], measured["exact/q_bias"]) == (200 - 13, 1 + 13)


def test_the_error_covers_reachable_legal_pairs():
    q_star = [5, 6, 5, 6, 0, 8, 10, 9.4]
    measured = start("env=student agent=sarsa").exact()
    assert measured["exact/q_error"] == pytest.approx(np.sqrt(np.mean(np.square(q_star))))
    assert measured["exact/regret"] == pytest.approx(6 + 17 / 13)  # ties are the uniform policy


def test_frozen_lake_has_its_floor():
    assert start("env=frozen_lake agent=sarsa").facts["regret_floor"] == pytest.approx(
        0.002, abs=5e-5
    )


def test_infinite_values_leave_the_regret_alone():
    Path("m.yaml").write_text("start: a\nstates: {a: {x: {next: a, reward: 1}, y: {next: a}}}")
    measured = start("env=mdp env.file=m.yaml env.gamma=1 agent=sarsa").exact()
    assert measured == {"exact/regret": pytest.approx(100)}


def test_a_far_goals_tiny_regret_is_not_taken_for_zero():
    Path("long.txt").write_text("S" + "." * 400 + "G")
    measured = start("env=grid env.map=long.txt agent=random").exact()
    assert measured["exact/regret"] == pytest.approx(0.9**400, rel=1e-3, abs=0)
