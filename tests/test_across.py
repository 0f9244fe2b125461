import numpy as np
import pytest
from matplotlib import pyplot as plt
from support import run, store

import rl
from rl.analysis import across
from rl.analysis.references import references


def test_no_normalised_score_moves_when_an_arm_is_added():
    words = "env=corridor,student steps=60 seed=0,1,2"
    before = rl.aggregate(run(f"{words} agent=sarsa"))
    after = rl.aggregate(run(f"{words} agent=sarsa,random,dyna_q")).set_index("arm")
    assert before.iqm[0] == after.iqm["sarsa"] and len(after) == 3


def test_a_finite_tasks_references_are_random_play_and_the_best():
    runs = run("env=student agent=random steps=1 env.max_steps=3000")
    assert references(runs)["student"] == pytest.approx((-17 / 13, 6))  # as Silver solves it


def test_another_tasks_references_are_random_play_and_its_threshold():
    runs = run("env=cartpole agent=random steps=1 eval.episodes=2000")
    assert references(runs)["cartpole"] == pytest.approx((runs.final_return[0], 475), abs=4)
    stated = run("env=cartpole agent=random steps=1 env.references=[3,4]")
    assert references(stated) == {"cartpole": (3, 4)}


def test_across_tasks():
    for env, scale in ("one", 1), ("two", 100):
        store("a", [[0, scale * x] for x in (4, 6, 8, 10)], env)
        store("b", [[0, scale * x] for x in (1, 2, 4, 5)], env)
    fixed = {"one": (0, 10), "two": (0, 1000)}
    assert rl.aggregate("runs", references=fixed).iqm.tolist() == pytest.approx([0.7, 0.3])
    assert rl.improvement("runs").probability[0] == 14.5 / 16
    # Resampling within tasks can never move a score from one task to another.
    assert across.stratified(across.pooled_iqm, [np.zeros(4), np.ones(4)]) == (0.5, 0.5, 0.5)


def test_a_task_that_random_play_all_but_solves_is_scaled_from_the_worst():
    assert references(run("env=corridor agent=random steps=1")) == {"corridor": (0, 1)}


def test_the_aggregates_are_rliables():
    """The expected values are from rliable 1.2.0, on the same scores."""
    theirs = {
        "iqm": [0.365885285, 0.4545970614],
        "iqm interval": [[0.259, 0.504], [0.349, 0.61]],
        "improvement": 0.4233333333,
        "improvement interval": [0.273, 0.577],
        "first iqm": [0.3137590313, 0.4953358217],
        "share above a half": [1 / 3, 11 / 30],
    }
    scores = np.random.default_rng(0).gamma(2, [[[[0.2]]], [[[0.3]]]], (2, 10, 3, 2))
    for arm, by_seed in zip("ab", scores):
        for task in range(3):
            store(arm, by_seed[:, task], f"task{task}")
    fixed = dict.fromkeys(rl.load_runs().task, (0, 1))
    ends = ["ci_low", "ci_high"]
    iqm = rl.aggregate("runs", references=fixed)
    np.testing.assert_allclose(iqm.iqm, theirs["iqm"], atol=1e-9)
    np.testing.assert_allclose(iqm[ends], theirs["iqm interval"], atol=0.015)
    beats = rl.improvement("runs")
    np.testing.assert_allclose(beats.probability, theirs["improvement"], atol=1e-9)
    np.testing.assert_allclose(beats[ends], [theirs["improvement interval"]], atol=0.015)
    curves = rl.plot_aggregate_curves("runs", fixed).lines
    np.testing.assert_allclose([x.get_ydata()[0] for x in curves], theirs["first iqm"], atol=1e-9)
    shares = [np.interp(0.5, *x.get_data()) for x in rl.plot_profiles("runs", None, fixed).lines]
    np.testing.assert_allclose(shares, theirs["share above a half"], atol=1e-9)
    plt.close("all")
