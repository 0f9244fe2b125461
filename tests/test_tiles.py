"""Tile coding."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TABULAR, choices, final, run, start

import rl
from rl import loop
from rl.agents.tiles import places_for
from rl.core import Spec
from rl.jit.many import Listed

SQUARE = Spec(2, shape=(2,), low=0.0, high=1.0)
POINTS = st.lists(st.integers(0, 999), min_size=2, max_size=2).map(lambda x: np.add(x, 0.3) / 1000)


@given(POINTS, POINTS, st.integers(2, 9), st.integers(1, 6))
def test_two_points_share_the_tiles_that_the_books_shifts_give(a, b, tilings, bins):
    tiles = places_for(SQUARE, bins, tilings, 10**6)
    shifts = np.outer(np.arange(tilings), [1, 3]) / tilings
    together = (np.floor(a * bins + shifts) == np.floor(b * bins + shifts)).all(axis=1)
    assert list(tiles.place(a) == tiles.place(b)) == list(together)
    assert len(set(tiles.place(a))) == tilings and tiles.place(a).max() < tiles.size


def test_tiles_that_would_not_fit_are_hashed():
    tiles = places_for(Spec(2, shape=(40,), low=-1.0, high=1.0), 8, 16, 2**16)
    points = np.random.default_rng(0).uniform(-1, 1, (200, 40))
    rows = np.array([tiles.place(point) for point in points])
    assert tiles.size == 2**16 and rows.min() >= 0 and rows.max() < tiles.size
    assert len(np.unique(rows)) > 0.95 * rows.size  # as chance would have it: 97.6%
    assert (tiles.place(points[0] + 1e-4) == rows[0]).mean() > 0.7


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("traces", ["replacing", "accumulating"])
def test_sarsa_lambda_is_the_books_with_binary_features(traces):
    words = "env=mountain_car agent=sarsa_lambda agent.lr=0.1 agent.lr_scale=1 env.max_steps=40"
    training, steps = start(f"{words} agent.traces={traces} agent.epsilon=0.3"), []
    agent = training.agent

    class Watched:
        act = agent.act

        def learn(self, t, clock):
            agent.learn(t, clock)
            steps.append((t, agent.sarsa.pending[0]))

    loop.loop(Listed([training.env]), Watched(), training.track, 39, 9)
    w, z, place = (
        np.zeros(agent.table.q.shape),
        np.zeros(agent.table.q.shape),
        agent.table.rows.place,
    )
    for t, following in steps:
        error = t.reward + 0.995 * w[place(t.next_obs), following].sum()
        error -= w[place(t.obs), t.action].sum()
        z[place(t.obs), t.action] = 1 + (traces == "accumulating") * z[place(t.obs), t.action]
        w += 0.1 / 8 * error * z
        z *= 0.995 * 0.9
    for t, _ in steps:
        np.testing.assert_allclose(agent.q_values(t.obs), w[place(t.obs)].sum(axis=0), atol=1e-9)


@pytest.mark.parametrize("agent", [*TABULAR, "sarsa agent.n_step=4"])
def test_each_table_climbs_the_mountain_with_its_defaults(agent):
    runs = run(f"env=mountain_car agent={agent} eval.every=1e9 seed=0,1 workers=1")
    assert set(runs.backend) == {"compiled"} and np.mean(final(runs)) > -140
    stored = rl.load_agent(runs.path[0])
    assert stored.agent.table.rows.tilings == 8 and stored.q_values([-0.5, 0]).max() < -30


@pytest.mark.parametrize(
    ("task", "tilings"),
    [
        pytest.param("env=gym env.id=LunarLander-v3", 16, marks=pytest.mark.slow),
        ("env=gym env.id=Blackjack-v1", 1),
        ("env=cliff", 1),
    ],
)
def test_tiles_are_the_default_on_continuous_observations(task, tilings):
    assert choices(f"{task} agent=sarsa")[0].config["agent"]["tilings"] == tilings


def test_tiles_are_refused_where_each_state_has_a_row():
    with pytest.raises(rl.InputError, match="a row of its own"):
        run("env=cliff agent=sarsa agent.tilings=8")


def test_hashed_observations_do_not_collide_in_every_tiling():
    tiles = places_for(Spec(2, shape=(30,), low=0, high=1, whole=True), 2, 16, 2**14)
    flags = np.unique(np.random.default_rng(0).integers(2, size=(500, 30)), axis=0)
    assert len({tuple(tiles.place(each)) for each in flags}) == len(flags)


def test_a_write_to_tiled_values_fails_and_is_not_lost():
    table = start("env=mountain_car agent=sarsa", compile=False).agent.table
    with pytest.raises(ValueError, match="read-only"):
        table.values(np.zeros(2, np.float32))[0] += 1
