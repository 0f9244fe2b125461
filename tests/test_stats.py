import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot as plt
from scipy import stats as scipy_stats
from support import run

import rl
from rl.analysis import across, stats
from rl.analysis.claims import Claim, Experiment
from rl.core import EPISODE


def store(arm, curves, env="toy", length=10, config=None, by_episode=False):
    """Made-up runs: each is its evaluations, or a status."""
    for seed, curve in enumerate(curves):
        folder = Path(f"runs/s/{env}-{arm}-v/seed_{seed}")
        folder.mkdir(parents=True)
        status, values = (
            (curve, [0]) if isinstance(curve, str) else ("finished", np.atleast_1d(curve).tolist())
        )
        n = length * (seed + 1) if by_episode else length
        points = [{"step": n * i, "episode": i, "eval/return": x} for i, x in enumerate(values)]
        (folder / "scalars.jsonl").write_text("".join(json.dumps(point) + "\n" for point in points))
        np.array([(values[-1], n, 0)] * 100, EPISODE).tofile(folder / "episodes.bin")
        budget = {
            "steps": None if by_episode else 10 * length,
            "episodes": 100 if by_episode else None,
        }
        agent = {"name": arm, **(config or {})}
        whole = {
            "seed": seed,
            "env": {"name": env, "gamma": 1},
            "agent": agent,
            "preset": None,
            **budget,
        }
        record = {
            "format": 2,
            "study": "s",
            "arm": f"{env}-{arm}",
            "version": "v",
            "config": whole,
            "inputs": {},
        }
        record |= {
            "status": status,
            "time": 0,
            "task": {"threshold": 5},
            "sources": {},
            "libraries": {},
        }
        (folder / "run.json").write_text(json.dumps(record))


def summary(metric="final_return", **options):
    return next(rl.summarize("runs", **options).query("metric == @metric").itertuples())


def comparison():
    return next(rl.compare("runs").query("metric == 'final_return'").itertuples())


def test_the_run_is_the_unit_of_evidence():
    store("a", [1, 2, 3])
    row = summary("train_return")
    assert (row.n, row.mean, row.ci_high) == (3, 2, pytest.approx(2 + 2.484, abs=1e-3))
    assert "exploratory" in row.note


def test_one_seed_has_no_interval():
    store("a", [1])
    store("b", [2])
    assert np.isnan(summary().ci_low) and comparison().verdict.startswith("no clear difference")


def test_equal_scores_and_dust_tie():
    store("a", [0] * 12)
    store("b", [1e-16] * 12)
    assert summary().note == "the same in 12 of 12"
    assert (comparison().verdict, comparison().p) == ("the same in 24 of 24", 1)


def test_arms_without_spread_can_differ():
    store("a", [-13] * 12)
    store("b", [-15] * 12)
    row = comparison()
    assert (row.verdict, row.ci_low, row.ci_high) == ("a is better", 2, 2)


def test_metrics():
    store("a", [[0, 6, 2, 4], [0, 1, 1, 2]])
    assert summary("mean_return").mean == 2 and summary("instability").mean == (6 / 4 + 0) / 2
    assert (summary("time_to_solve").mean, summary("time_to_solve").n_unsolved) == (20, 1)
    assert summary(at_step=15).mean == 3.5


def test_step_curves_weigh_runs_equally_and_stop_at_the_shortest():
    store("a", [[1] * 11, [3] * 11], by_episode=True)
    x, y = rl.plot_curves("runs", "eval/return", x="step").lines[0].get_data()
    plt.close("all")
    assert set(y) == {2} and x.max() == 100


@pytest.mark.parametrize("status", ["running", "failed", "diverged"])
def test_lost_runs_are_counted_and_named(status):
    store("a", [1, status, 3])
    row = summary()
    assert (row.n, row.mean, row.n_diverged + row.n_missing) == (2, 2, 1)
    text = (rl.report()[0] / "report.md").read_text()
    assert f"seed 1 {status.replace('running', 'interrupted')}" in text and "| 2 + 1 " in text


def test_diverged_runs_rank_worst():
    store("a", [9, *["diverged"] * 14])
    store("b", [1] * 15)
    assert comparison().verdict == "b is better; 14 diverged, ranked worst"


def test_an_arm_that_always_diverges_is_reported():
    store("a", ["diverged"] * 10)
    store("b", [1] * 10)
    assert (summary().n, summary().n_diverged) == (0, 10)
    assert comparison().verdict.startswith("b is better")
    assert "nan" not in (rl.report()[0] / "report.md").read_text().lower()


def test_arms_are_scored_at_one_step_or_not_at_all():
    words = "env=maze agent=q_learning agent.epsilon=0.3 agent.lr_scale=1 seed=range(10)"
    runs = run(f"{words} steps=5000,1000000")
    compared = rl.compare(runs, at_step=5000).set_index("metric")
    verdicts = compared.verdict
    assert verdicts["final_return"] == "not compared: an arm has no scores"
    assert compared.difference["train_return"] == 0  # both arms took the same first 5000 steps
    assert not verdicts.str.contains("better").any()
    assert (
        "had no evaluation at that step" in (rl.report(at_step=5000)[0] / "report.md").read_text()
    )


def test_a_mean_up_to_a_step_covers_the_same_evaluations_in_each_arm():
    store("a", [[0, 9, 1, 9, 2, 9]] * 2)
    store("b", [[0, 1, 2, 3]] * 2, length=20)
    table = rl.scores("runs", at_step=50).set_index("metric")
    assert set(table.value["final_return"]) == {2} and set(table.value["mean_return"]) == {1}
    assert set(table.budget["final_return"]) == {"40 steps"}


def test_unequal_budgets_are_named_or_cut_to_one():
    store("a", [[0, 1, 2]] * 2)
    store("b", [[0, 2, 4]] * 2, length=20)
    assert "unequal budgets" in comparison().verdict and comparison().arm_a == "a steps=100"
    assert rl.compare("runs", at_step=20).verdict[0].startswith("the same")


@given(st.integers(0, 10**6))
def test_differences_agree_with_welch_and_with_enumeration(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(1, 2, 4), rng.normal(0, 1, 5)
    ours, welch = stats.difference(a, b), scipy_stats.ttest_ind(a, b, equal_var=False)
    np.testing.assert_allclose([ours.ci_low, ours.ci_high], welch.confidence_interval(), atol=1e-9)
    pooled, picks = np.r_[a, b], np.array([np.isin(range(9), c) for c in combinations(range(9), 4)])
    splits = (np.array([pooled[pick] for pick in side]) for side in (picks, ~picks))
    null = scipy_stats.ttest_ind(*splits, axis=1, equal_var=False).statistic
    assert ours.p == pytest.approx(
        min(1, 2 * min((null >= null[0]).mean(), (null <= null[0]).mean()))
    )


def test_seeds_needed_are_cohens():
    unit = np.array([-1, 0, 1.0])
    assert [stats.seeds_needed(unit, unit + d) for d in (0.2, 0.5, 0.8)] == [394, 64, 26]


def test_false_alarms_on_two_humped_scores_stay_at_five_percent():
    runs = run("env=cliff agent=sarsa seed=range(200) eval.every=500 log.every=500")
    scores, rng = (
        rl.scores(runs).query("metric == 'final_return'").value.to_numpy(),
        np.random.default_rng(0),
    )
    sizes = 10, 30
    draws = (np.split(rng.permutation(scores)[: sum(sizes)], sizes[:1]) for _ in range(400))
    assert np.mean([stats.difference(a, b).p < 0.05 for a, b in draws]) < 0.05 + 2 * 0.011


def test_holm_covers_a_task_and_metric_and_a_baseline_narrows_it():
    for shift, arm in enumerate("abc"):
        store(arm, np.arange(6.0) + 4 * shift)
    table = rl.compare("runs").query("metric == 'final_return'")
    assert len(table) == 3 and table.p_holm.min() == pytest.approx(3 * table.p.min())
    assert list(rl.compare("runs", baseline="b").query("metric == 'final_return'").arm_b) == [
        "b",
        "b",
    ]


def test_claims_get_their_verdicts():
    for arm, shift in ("a", 50), ("b", 0), ("c", 0.5):
        store(arm, np.arange(12.0) + shift)
    claims = [Claim("", "final_return", *pair) for pair in ("ab", "ba", "cb", "az")]
    verdicts = rl.check_claims("runs", Experiment(claims=claims)).verdict
    assert list(verdicts) == ["supported", "contradicted", "inconclusive", "inconclusive"]


def test_main_effects_and_interaction():
    for i, (replay, target) in enumerate(
        [(False, False), (False, True), (True, False), (True, True)]
    ):
        mean = 10 * replay + 2 * target + 4 * replay * target
        store(f"x{i}", [mean - 1, mean + 1], config={"replay": replay, "target_net": target})
    table = rl.effects("runs", ("agent.replay", "agent.target_net")).query(
        "metric == 'final_return'"
    )
    assert dict(zip(table.effect, table.estimate)) == {
        "replay": 12,
        "target_net": 4,
        "interaction": 4,
    }


def test_across_tasks():
    for env, scale in ("one", 1), ("two", 100):
        store("a", [[0, scale * x] for x in (4, 6, 8, 10)], env)
        store("b", [[0, scale * x] for x in (1, 2, 4, 5)], env)
    assert rl.aggregate("runs").iqm.tolist() == pytest.approx([0.7, 0.3])
    assert rl.improvement("runs").probability[0] == 14.5 / 16
    # Resampling within tasks can never move a score from one task to another.
    assert across.stratified(across.pooled_iqm, [np.zeros(4), np.ones(4)]) == (0.5, 0.5, 0.5)
