"""Searching settings."""

import json
import signal
from pathlib import Path

import pytest
from support import launch, run, wait_for, write

import rl

SPACE = "agent.lr=tag(log,interval(1e-3,1)) agent.n_step=interval(1,4) agent.initial_value=0,-5"


def sweep(tune="", search=SPACE, arms="{Q: agent=q_learning, S: agent=sarsa}"):
    tuning = f"search: '{search}', seed: 'range(100,102)', metric: train_return, {tune}"
    text = f"overrides: env=cliff episodes=40 seed=0,1 eval.every=40\narms: {arms}"
    write("conf/sweep/s.yaml", f"{text}\ntune: {{{tuning}}}")


def searches(out):
    notes = [json.loads(path.read_text()) for path in Path(out, "s").glob("*/arm.json")]
    return {each["name"]: each["search"]["trials"] for each in notes}


def test_the_best_few_are_tried_again_and_only_fresh_seeds_are_reported():
    sweep("trials: 13, finalists: 3")
    runs = run("sweep=s", "conf")
    assert list(runs.seed) == [0, 1] * 2 and len(rl.load_runs()) == 4
    tuning = rl.load_runs("runs/s-tuning", "tuning=true")
    scores = rl.scores(tuning).query("metric == 'train_return'").merge(tuning, on=["arm", "seed"])
    for (name, trials), agent in zip(sorted(searches("runs").items()), ("q_learning", "sarsa")):
        keys, own = (
            ["agent.lr", "agent.n_step", "agent.initial_value"],
            scores[scores.agent == agent],
        )
        first = own[own.seed < 102].groupby(keys).value.mean()
        again = own[own.seed >= 102].groupby(keys).value.mean()
        assert len(trials) == 13 and set(own.seed) == set(range(100, 106))
        assert set(again.index) == set(first.nlargest(3).index)
        assert tuple(runs[runs.arm == name][keys].iloc[0]) == again.idxmax()
        assert sorted({x["score"] for x in trials}) == pytest.approx(sorted(set(first)))
        assert {type(x["values"]["agent.n_step"]) for x in trials} == {int}
        assert sum(x["values"]["agent.lr"] < 0.1 for x in trials) >= 3  # so on a log scale


def test_a_killed_search_resumes_to_the_same_winner_on_any_number_of_workers():
    sweep("trials: 16, parallel: 2", arms="{S: agent=sarsa}")
    run("sweep=s out=straight workers=1", "conf")
    process = launch("run -m --config-dir conf sweep=s workers=3")
    wait_for(lambda: len(list(Path("runs").glob("*/*/*/run.json"))) > 21)
    process.send_signal(signal.SIGKILL)
    process.wait()
    run("sweep=s workers=2", "conf")
    assert searches("runs") == searches("straight")


def test_values_that_do_not_go_together_lose_and_the_search_goes_on(interpreted):
    search = "agent.buffer_size=2,50 agent.n_step=1,3"
    sweep("trials: 8, sampler: random, finalists: 1", search, "{D: steps=30 env.max_steps=5}")
    run("sweep=s workers=1", "conf")
    lost = [x["values"] for x in searches("runs")["D"] if x["score"] is None]
    assert lost and all(x == {"agent.buffer_size": 2, "agent.n_step": 3} for x in lost)


@pytest.mark.parametrize(
    ("tune", "search", "cause"),
    [
        ("", "agent.lr=interval(0.1,2)", "agent.lr=2"),
        ("", "agent.lr=tag(log,interval(0,1))", "above 0"),
        ("", "agent.rl=interval(0,1)", "did you mean"),
        ("", "agent.bins=interval(2,9)", "would change nothing"),
        ("", "env.slip=interval(0,1)", "cannot be searched"),
        ("grid: agent.lr=1", SPACE, "not both"),
        ("final_seed: 'range(3)'", SPACE, "new seeds"),
        ("final_seed: 2000-2005", SPACE, "write seeds as"),
        ("trials: 0", SPACE, "trials"),
    ],
)
def test_a_wrong_search_is_refused_before_any_run(tune, search, cause):
    sweep(tune, search)
    with pytest.raises(rl.InputError, match=cause):
        run("sweep=s", "conf")
    assert not Path("runs").exists()


def test_an_interval_outside_a_search_says_where_it_belongs():
    with pytest.raises(rl.InputError, match="tune: search"):
        run("'agent.lr=interval(0,1)'")


def test_a_trial_that_raises_loses(interpreted):
    write("conf/agent/picky.yaml", "_target_: picky.picky\nx: 0.0")
    code = "    agent = uniform(spec, rng)\n    return agent if x < 0.6 else Broken(*agent)"
    broken = "class Broken(Uniform):\n    def learn(self, t, clock):\n        raise KeyError\n"
    head = "from rl.agents.uniform import Uniform, uniform\n"
    write("conf/picky.py", f"{head}{broken}def picky(spec, rng, x: float):\n{code}")
    sweep("trials: 6, finalists: 1", "agent.x=interval(0, 1)", "{P: agent=picky episodes=1}")
    with pytest.warns(rl.StoreWarning, match="KeyError"):
        runs = run("sweep=s workers=1", "conf")
    assert runs["agent.x"].max() < 0.6
