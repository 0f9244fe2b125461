from itertools import combinations
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot as plt
from scipy import stats as scipy_stats
from statsmodels.stats.multitest import multipletests
from support import run, store

import rl
from rl.analysis import curves, stats
from rl.analysis.claims import Claim, Experiment
from rl.analysis.metrics import Metric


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
    assert summary().note == "all 12 runs scored the same"
    assert (comparison().verdict, comparison().p) == ("all 24 runs scored the same", 1)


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
    assert rl.compare("runs", at_step=20).verdict[0].startswith("all ")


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


@given(st.lists(st.floats(0, 1), min_size=1, max_size=9))
def test_holms_correction_is_statsmodels(p):
    with mock.patch("gc.collect"):  # statsmodels calls it, which takes a second here
        expected = multipletests(p, method="holm")[1]
    np.testing.assert_allclose(stats.holm(p), expected)


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=30))
def test_the_iqm_is_scipys(scores):
    assert stats.iqm(np.array(scores)) == pytest.approx(scipy_stats.trim_mean(scores, 0.25))


def test_a_sampled_p_is_near_scipys():
    a, b = np.random.default_rng(0).exponential([[1], [1.6]], (2, 25))

    def welch(x, y, axis):
        return scipy_stats.ttest_ind(x, y, axis=axis, equal_var=False).statistic

    theirs = scipy_stats.permutation_test((a, b[:15]), welch, n_resamples=20_000, rng=1).pvalue
    assert 0.02 < theirs < 0.9 and stats.difference(a, b[:15]).p == pytest.approx(theirs, abs=0.03)


def test_the_seeds_needed_are_for_the_test_that_gives_the_verdict():
    rng, unit = np.random.default_rng(0), np.array([-1, 0, 1.0])
    n = int(stats.seeds_needed(unit, unit + 1.5, family=6))
    tests = (stats.difference(*rng.normal([[0], [1.5]], size=(2, n)), 6) for _ in range(300))
    assert 0.74 < np.mean([6 * test.p < 0.05 for test in tests]) < 0.92
    assert np.isnan(stats.seeds_needed(unit, unit + 0.002))


def test_a_design_that_cannot_reject_says_so():
    for shift, arm in enumerate("abcd"):
        store(arm, np.arange(4.0) + 100 * shift)
    row = comparison()
    assert row.p_holm == pytest.approx(6 * 2 / 70) and row.seeds_needed == 5  # 6 × 2 / 252 < 0.05
    assert "too few seeds for any verdict" in row.verdict


@pytest.mark.parametrize("at_step", [None, 700])
def test_episodes_read_in_pieces_give_what_the_whole_would(at_step, monkeypatch):
    runs = run("env=cliff agent=sarsa episodes=60 env.threshold=-60")
    episodes = rl.load_episodes(runs)
    returns = episodes["return"][episodes.step <= (at_step or np.inf)].to_numpy()
    expected = {
        Metric("episodes/return"): returns.mean(),
        Metric("episodes/return", last=9, offset=2): returns[-9:].mean() + 2,
        Metric("episodes/return", "last"): returns[-1],
        Metric("episodes/return", "min", last=3): returns[-3:].min(),
        Metric("episodes/return", "fall"): np.mean(np.maximum.accumulate(returns) - returns),
    }
    monkeypatch.setattr("rl.store.files.CHUNK", 7)
    monkeypatch.setattr("rl.analysis.curves.MAX_POINTS", 6)
    found = rl.scores(runs, at_step, dict(zip("abcde", expected))).value
    assert list(found) == pytest.approx(list(expected.values()))
    binned = episodes["return"].to_numpy().reshape(6, 10).mean(axis=1)
    np.testing.assert_allclose(curves.episodic(runs, "return")[1][0], binned)
    first = rl.scores(runs, metrics={"t": Metric("episodes/return", "first_reached")}).value[0]
    assert first == episodes.episode[episodes["return"] >= -60].min()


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
