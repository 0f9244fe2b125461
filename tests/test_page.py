"""What a report says, above all on its first screen."""

import re
import shlex
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from support import run, store, tdlab

import rl
from rl.analysis import stats
from rl.core import EPISODE
from rl.reporting import sections
from rl.reporting.names import Names

TWELVE = np.arange(12.0)


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("rl.reporting.drawing.draw_all", lambda wanted, *_: [None] * len(wanted))


def first_screen(**options):
    return (rl.report(**options)[0] / "report.md").read_text().split("\n## ")[0]


def test_the_first_screen_names_the_winner_and_the_table_marks_it(no_figures):
    for arm, shift in ("sarsa", 0), ("dqn", 50), ("pqn", 50.5):
        store(arm, np.arange(12.0) + shift, "cliff")
    text = first_screen()
    assert text.startswith("# s: DQN, PQN and SARSA on Cliff")
    assert (
        "PQN has the best final return, 56.0. It is clearly ahead of SARSA, but not of DQN" in text
    )
    assert re.findall(r"\*\*(.*?)\*\*", text) == ["55.5 ± 3.6", "56.0 ± 3.6"]
    tex = Path("reports/s/tables/main.tex").read_text()
    assert re.findall(r"boldmath (.*?)\}", tex) == ["55.5", "56.0"] and "concluded" not in text


def test_a_small_spread_beside_large_ones_does_not_pass_for_none(no_figures):
    for arm, scores in ("sarsa", TWELVE / 10 - 12), ("dqn", -50 * TWELVE), ("pqn", -60 * TWELVE):
        store(arm, scores, "cliff")
    assert re.findall(r"± ([\d.]+)", first_screen()) == ["180", "216", "0.4"]


def test_with_too_few_seeds_it_gives_the_command_that_would_tell(no_figures):
    run("env=cliff agent=q_learning,sarsa seed=0,1,2 eval.every=500")
    text = first_screen(metric="late_train_return")
    assert "could be chance" in text and "**" not in text and "Nothing can be concluded" in text
    (command,) = re.findall(r"^    tdlab run (.*)", text, re.M)
    assert set(rl.run(*shlex.split(command)).seed) >= set(range(10))
    assert "statistically significant" in first_screen(metric="late_train_return")


def test_arms_that_end_alike_are_not_said_to_be_alike(no_figures):
    store("fast", [[0, 50 + seed, seed] for seed in range(12)])
    store("slow", [[0, 20 + seed, seed] for seed in range(12)])
    text = first_screen()
    assert "For final return, even" in text
    assert "Mean return over training: 20.3 for fast, against 10.3 for slow." in text
    assert "Instability: 6.7 for slow, against 16.7 for fast. Lower is better." in text
    assert "Instability." in Path("reports/s/report.md").read_text().split("are real")[1]


def test_another_metric_gives_no_time_to_an_arm_that_never_solves(no_figures):
    store("a", [[0, 9, seed / 9] for seed in range(12)])
    store("b", [[0, 0, seed / 9] for seed in range(12)])
    assert re.search(r"10\S* for a, against at least 20\S* for b", first_screen())


def test_a_gap_that_many_metrics_would_give_by_chance_stays_off_the_first_screen(no_figures):
    store("a", [[seed - 88, 100] for seed in range(12)] + [[-90, 101]])
    store("b", [[seed - 92, 100] for seed in range(12)] + [[-90, 101]])
    p = rl.compare("runs").set_index("metric").p_holm
    assert 0.05 / len(p) < p["mean_return"] < 0.05 and "Other metrics" not in first_screen()


def test_the_headline_report_holds_nothing_impossible():
    runs = run("agent=dqn,sarsa seed=0,1,2 note=first")
    text = (rl.report()[0] / "report.md").read_text()
    assert text.startswith("# DQN and SARSA on Maze") and "| first |" in text
    assert "| Final return" not in text and "The same in every run: final regret 0" in text
    summary = rl.summarize(runs).set_index("metric")
    assert summary.ci_low[["time_to_solve", "mean_regret", "instability"]].min() >= 0
    assert summary.ci_high[["mean_return", "train_return"]].max() <= 1
    for band in None, "t", "se", "bootstrap", "iqm":
        style = rl.Style(band=band)
        assert rl.plot_curves(runs, style=style).dataLim.y1 == pytest.approx(1)
        assert rl.plot_episodes(runs, "length", style=style).dataLim.y0 >= 3  # to the pit
    assert rl.plot_curves(runs, "train/loss").get_ylim()[0] > 1e-9


def test_single_seeds_get_advice_that_claims_nothing(no_figures):
    store("sarsa", [-13.0], "cliff")
    store("random", [-2000.0], "cliff")
    assert "About 10 seeds for each arm would be a good start." in first_screen()


def test_an_arm_can_be_given_as_the_report_shows_it(no_figures):
    run("agent.td_target=max,rl.agents.deep.targets.Expected steps=20 seed=0,1")
    shown = "DQN td_target=rl.agents.deep.targets.Expected"
    assert shown in first_screen()
    rl.report(baseline="DQN td_target=max", style=rl.Style(names={shown: "Mine"}))
    pairs = pd.read_csv("reports/default/comparisons.csv")
    assert set(zip(pairs.arm_a, pairs.arm_b)) == {("Mine", "dqn td_target=max")}


def test_the_settings_name_a_users_part(no_figures):
    store("a", [[0, 1]], config={"network": None, "lr": 0.1})
    store("b", [[0, 1]], config={"network": {"_target_": "my.Net", "gain": 4}, "lr": 0.1})
    store("c", [[0, 1]], config={"bins": 3})
    text = (rl.report()[0] / "report.md").read_text().split("## Settings")[1]
    rows = re.findall(r"^\| (agent\..*) \|$", text, re.M)
    assert rows == ["agent.network | null | my.Net | ", "agent.network.gain |  | 4 | "]


def test_labels_are_short():
    run("agent=sarsa steps=1")
    run("agent=sarsa steps=1 agent.epsilon=0")
    assert sorted(rl.load_runs().arm) == ["sarsa", "sarsa epsilon=0"]
    drawn = run("agent=sarsa steps=1 agent.lr=0.138462062756,0.5,0.0625 study=b")
    assert list(drawn.arm) == ["sarsa lr=0.0625", "sarsa lr=0.138", "sarsa lr=0.5"]
    assert run("agent=sarsa steps=1 agent.lr=0.138461111111 study=b").arm[0] == "sarsa lr=0.138461"


def test_many_arms_take_a_number_of_tests_in_proportion(no_figures, monkeypatch):
    for i in range(60):
        store(f"arm{i}", [[0, i + seed] for seed in range(3)])
    calls, test = [], stats.difference
    monkeypatch.setattr(stats, "difference", lambda *x: calls.append(1) or test(*x))
    assert "summary.csv has 44 more arms" in first_screen()
    assert len(calls) <= 60 * (rl.scores("runs").metric.nunique())


def test_memory_does_not_grow_with_the_episodes():
    store("a", [[0, 1]])
    np.full(4_000_000, np.array((1, 1, 0), EPISODE)).tofile("runs/s/toy-a-v/seed_0/episodes.bin")
    tracemalloc.start()
    rl.scores("runs", at_step=10), rl.scores("runs"), rl.plot_episodes("runs")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4_000_000 * EPISODE.itemsize / 2


def test_the_page_is_one_offline_file_with_the_users_own_tags():
    run("agent=plain env=corridor steps=50 seed=0,1")
    page = (rl.report()[0] / "index.html").read_text()
    assert all(
        x.startswith(("data:", "#")) for x in re.findall(r'(?:src|srcset|href)="(.*?)"', page)
    )
    assert "Your own tags" in page


def test_one_diverged_seed_does_not_put_a_worse_arm_first(no_figures):
    for arm, scores in ("good", [*(TWELVE + 100), "diverged"]), ("bad", TWELVE), ("lone", [-1000]):
        store(arm, scores)
    text = first_screen()
    assert "good has the best" in text and re.findall(r"\*\*(.*?) ±", text) == [r"105.5\*"]


def test_with_a_baseline_the_first_screen_follows_its_tests(no_figures):
    for arm, shift in ("base", 0), ("x", 50), ("y", 51), ("z", 1):
        store(arm, TWELVE + shift)
    text = first_screen(baseline="base")
    assert (
        "Clearly ahead of the baseline: y and x; not clearly different from the baseline: z" in text
        and text.count("**") == 4
    )
    assert "The baseline is base, with 5.5." in text
    assert "tdlab analyze runs --baseline=base" in Path("reports/s/report.md").read_text()


def test_seeds_that_lack_a_later_evaluation_are_counted_and_can_be_given_it(no_figures):
    words = "env=frozen_lake agent=sarsa,q_learning steps=3000 study=s"
    run(f"{words} seed=0,1")
    rl.evaluate(episodes=50, name="precise")
    run(f"{words} seed=0,1,2")
    text = first_screen(metric="precise")
    assert "lack the evaluation 'precise': 2." in text
    given, train, again = (shlex.split(x) for x in re.findall(r"^    (.+)", text, re.M))
    assert given == again and train[:2] == ["tdlab", "run"]
    tdlab(shlex.join(given[1:]))
    text = first_screen(metric="precise")
    assert "lack" not in text and "over 3 seeds" in text


def test_a_table_of_several_metrics_gives_each_mean_its_own_n():
    counts = {"n": [12, 10, 12, 9], "n_diverged": 0, "n_missing": [0, 2, 0, 3]}
    summary = pd.DataFrame({"arm": "x", "metric": [*"abcd"], "cell": [*"1234"], **counts})
    first, second = sections.summary_tables(summary, [*"abcd"], Names())
    assert list(first.iloc[0]) == ["x", "12", "1", "2; n = 10", "3"]
    assert list(second.iloc[0]) == ["x", "9 + 3 unscored", "4"]


def test_a_caption_names_the_curves_that_hide_each_other():
    for arm, shift in ("x", 0), ("y", 1), ("z", 0):
        store(arm, TWELVE[:2] + shift, "cliff")
    assert "On Cliff, the lines of x and z coincide." in first_screen()


def test_names_are_applied_once(no_figures):
    store("a", TWELVE + 50)
    store("b", TWELVE)
    assert "b has the best" in first_screen(style=rl.Style(names={"a": "b", "b": "a"}))


def test_a_run_that_never_solves_is_not_given_a_time(no_figures):
    store("a", [[0, 0, 0]] * 12)
    store("b", [[0, 9, 9]] * 12)
    assert "10 against ≥20" in first_screen(metric="time_to_solve").replace(".0", "")


def test_a_claim_with_a_slip_says_so_at_once(no_figures):
    store("a", TWELVE + 50)
    store("b", TWELVE)
    Path("x.yaml").write_text(
        "claims: [{text: A wins, metric: final_return, higher: aa, lower: b}]"
    )
    text = first_screen(experiment="x.yaml")
    assert "unknown arm 'aa'" in text and "No difference" not in text
