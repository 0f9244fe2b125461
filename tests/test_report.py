from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot as plt
from PIL import Image
from support import CUSTOM, results, run, stamps, tdlab
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rl


def tables(folder):
    return {p.name: p.read_bytes() for p in Path(folder).rglob("*") if p.suffix in (".csv", ".tex")}


def test_a_tuned_sweep_and_its_report():
    runs = run("sweep=tuned")
    assert set(runs.seed) == {0, 1, 2, 3} and set(runs["agent.lr"]) == {0.5}
    assert len(rl.load_runs()) == 12 and len(rl.load_runs("runs", "study=tuned-tuning")) == 15
    before = stamps()
    tdlab("analyze")
    report = Path("reports/tuned")
    assert list(Path("reports").iterdir()) == [report] and stamps() == before
    assert "on the grid's edge" in (report / "tuning.csv").read_text()
    assert "ended at the edge" in (report / "report.md").read_text().split("\n## ")[0]

    assert "a_b &amp; &lt;i&gt;50%&lt;/i&gt;" in (report / "index.html").read_text()
    assert r"a_b \& \<i\>50%\</i\>" in (report / "report.md").read_text()
    assert (
        r"a\_b \& \textless{}i\textgreater{}50\%"
        in (report / "tables/cliff_summary.tex").read_text()
    )
    summary = pd.read_csv(report / "summary.csv")
    assert "'=1+1" in set(summary.arm)
    names = {"eval_return", "eval_return_by_step", "scores", "loss", "values", "policy_edge"}
    assert all(
        (report / f"figures/cliff_{n}.{kind}").exists() for n in names for kind in ("png", "pdf")
    )
    last = (
        EventAccumulator(str(report / "tensorboard/cliff_edge")).Reload().Scalars("eval/return")[-1]
    )
    assert last.value == pytest.approx(
        summary.query("arm == 'edge' and metric == 'final_return'")["mean"].item()
    )

    first = tables(report)
    (report / "figures/mine.png").touch()
    rl.report(style=rl.Style(smooth=9))
    assert tables(report) == first
    rl.report("runs", "agent=sarsa")
    assert (report / "figures/mine.png").exists() and not list(report.rglob("*edge*"))


def test_a_new_winner_supersedes_the_old_one():
    Path("conf/sweep").mkdir(parents=True)
    for grid in "0.001,0.01", "0.001,0.5":
        text = f"overrides: env=cliff agent=sarsa\ntune:\n  grid: agent.lr={grid}"
        Path("conf/sweep/t.yaml").write_text(text)
        run("sweep=t", "conf")
    assert list(rl.load_runs()["agent.lr"]) == [0.5]


def test_a_setting_that_diverges_loses_the_tuning():
    Path("conf/sweep").mkdir(parents=True)
    Path("conf/sweep/t.yaml").write_text(
        "overrides: steps=300\ntune: {grid: 'agent.lr=1e20,0', seed: 9}"
    )
    assert list(run("sweep=t", "conf")["agent.lr"]) == [0]


def test_tuning_on_a_bias_picks_the_nearest_to_zero():
    Path("conf/sweep").mkdir(parents=True)
    tune = "tune: {grid: 'agent.lr=0,0.5', seed: 9, metric: final_q_bias}"
    Path("conf/sweep/t.yaml").write_text(f"overrides: env=corridor agent=q_learning\n{tune}")
    assert list(run("sweep=t", "conf")["agent.lr"]) == [0.5]


def test_an_ad_hoc_sweep_gets_the_figures_that_fit():
    run("env=cartpole agent.replay=true,false agent.hidden=[4],[8] steps=50 seed=0,1 study=a")
    run("env=student,two_state agent=sarsa agent.lr=0.1,0.2,0.4 steps=50 seed=0,1 study=b")
    a, b = rl.report()
    assert (a / "figures/cartpole_grid.png").exists() and (a / "effects.csv").exists()
    assert (b / "figures/student_sensitivity_agent_lr.png").exists() and (
        b / "figures/profiles.png"
    ).exists()


def test_an_arm_keeps_its_colour_and_takes_its_new_name():
    runs = run("agent=q_learning,sarsa steps=50 seed=0,1")
    both = rl.plot_curves(runs, style=rl.Style(names={"sarsa": "$x"}, order=["$x"], width=3))
    one = rl.plot_episodes(runs[runs.agent == "sarsa"], ax=plt.subplots()[1])
    assert both.lines[0].get_color() == one.lines[0].get_color() != both.lines[1].get_color()
    assert both.get_legend().texts[0].get_text() == r"\$x (n=2)" and both.figure.get_figwidth() == 3
    plt.close("all")


def test_solve_prints_and_draws():
    assert "0.72" in tdlab("solve env=two_state --after 2")
    assert "13 steps" in tdlab("solve env=cliff --figure cliff.png")
    assert Image.open("cliff.png").width > 500


def test_watch_plays_the_latest_agent():
    run("env=cartpole agent=random steps=1")
    assert "Return" in tdlab("watch --window --fps 1000")
    run("env=maze agent=q_learning")
    output = tdlab("watch --gif maze.gif")
    assert "Return 1 in 4 steps" in output and "0.729" in output
    assert Image.open("maze.gif").n_frames == 5
    assert "@" in tdlab("watch env=maze")


@pytest.mark.parametrize("agent", ["sarsa", "dqn"])
def test_rendering_changes_no_result(agent):
    words = f"run --config-dir {CUSTOM} env=frozen_lake agent={agent} steps=800"
    tdlab(f"{words} out=plain")
    assert "episode 2" in tdlab(f"{words} render=true show.fps=1e6 show.every=null")
    assert results("runs") == results("plain")
    assert "episode 1" in tdlab(f"{words} render=true show.fps=1e6 show.every=null show.first=1")


def test_studies_of_one_name_are_never_pooled():
    run("agent=sarsa steps=10 agent.lr=0.5 out=runs/a")
    run("agent=sarsa steps=10 agent.lr=0.1 out=runs/b")
    assert set(rl.summarize("runs").n) == {1}


def test_a_trial_gives_its_names_up_to_the_real_sweep():
    for episodes in 1, 2:
        run(f"sweep=dyna seed=0 episodes={episodes}")
    runs = rl.load_runs()
    assert list(runs.episodes[runs.arm == "no planning"]) == [2]
