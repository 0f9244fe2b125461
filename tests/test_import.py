"""Importing other libraries' logs."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run, stamps, write
from torch.utils.tensorboard import SummaryWriter

import rl
from rl.importing import sources

WORDS = "study=s", "agent=theirs", "env=cartpole"
TIDY = [["agent", "task", "seed", "step", "value"]] + [
    [agent, "cartpole", str(seed), str(step), str(step / 8 + seed - 3.5)]
    for agent in ("A", "B")
    for seed in (0, 1)
    for step in (0, 1000, 2000)
]
EVALUATED = {"value": "eval/return"}


def monitor(path, began, rows):
    lines = [f'#{{"t_start": {began}, "env_id": null}}', "r,l,t", *rows]
    write(path, "\n".join(lines) + "\n")


def events(folder, scalars, **options):
    with SummaryWriter(folder, **options) as writer:
        for tag, step, value in scalars:
            writer.add_scalar(tag, value, step)


def series(runs, tag):
    found = rl.load_scalars(runs).query("tag == @tag")
    return list(zip(found.step, found.value))


def test_parallel_monitors_are_one_run_in_the_order_of_time():
    monitor("log/0.monitor.csv", 100.0, ["1.5,10,1.0", "3,30,5.0"])
    monitor("log/1.monitor.csv", 102.0, ["2,20,1.0", "4,40,4.0"])
    monitor("log/eval/monitor.csv", 100.0, ["99,99,2.0"])
    np.savez("log/evaluations.npz", timesteps=[50, 100], results=[[1, 2], [3, 6]])
    before = {path: path.read_bytes() for path in Path("log").rglob("*.*")}
    runs = rl.import_runs("log", *WORDS)
    episodes = rl.load_episodes(runs)
    assert list(episodes["return"]) == [1.5, 2, 3, 4] and list(episodes.step) == [10, 30, 60, 100]
    assert series(runs, "eval/return") == [(50, 1.5), (100, 4.5)]
    assert list(runs.arm) == ["theirs (imported)"] and runs.imported.all()
    assert before == {path: path.read_bytes() for path in Path("log").rglob("*.*")}


def test_a_training_return_is_never_an_evaluation():
    monitor("a/monitor.csv", 0, ["1,10,1", "3,10,2"])
    events("b", [("charts/episodic_return", 10, 1), ("charts/episodic_return", 20, 3)])
    scores = rl.scores(rl.import_runs("a", "b", *WORDS))
    assert list(scores.query("metric == 'train_return'").value) == [2, 2]
    assert not {"final_return", "mean_return", "time_to_solve"} & set(scores.metric)
    with pytest.raises(rl.InputError, match="comes from training"):
        rl.import_runs("b", *WORDS, tags={"charts/episodic_return": "eval/return"})
    events("c", [("score", 1, 1)])
    with pytest.raises(rl.InputError, match="--tag score=eval/return"):
        rl.import_runs("c", *WORDS)


def test_cleanrls_last_evaluation_counts_at_the_end():
    played = [("eval/episodic_return", i, x) for i, x in enumerate([5, 7])]
    both = [(f"charts/episodic_{x}", 40, value) for value in (8, 9) for x in ("return", "length")]
    events("CartPole-v1__dqn__7__1700000000", [*both, *played])
    runs = rl.import_runs("CartPole-v1__dqn__7__1700000000", *WORDS)
    assert series(runs, "eval/return") == [(40, 6)] and list(runs.seed) == [7]
    assert list(rl.load_episodes(runs).length) == [8, 9]


def test_a_resumed_run_counts_each_step_once():
    events("log", [("eval/mean_reward", step, 1) for step in (10, 20, 30)], filename_suffix="z")
    events("log", [("eval/mean_reward", step, 2) for step in (20, 40)], filename_suffix="a")
    assert series(rl.import_runs("log", *WORDS), "eval/return") == [(10, 1), (20, 2), (40, 2)]
    write("run-x-tag-eval_mean_reward.csv", "Wall time,Step,Value\n1,10,1\n2,30,1\n3,20,2\n")
    exported = rl.import_runs("run-x-tag-eval_mean_reward.csv", *WORDS, "study=t")
    assert series(exported, "eval/return") == [(10, 1), (20, 2)]


@pytest.mark.filterwarnings("ignore::rl.StoreWarning")
def test_a_cut_last_record_loses_only_itself():
    events("e", [("eval/mean_reward", step, step) for step in (1, 2, 3)])
    monitor("m/monitor.csv", 0, ["1,1,1", "2,1,2", "300,100,3"])
    (event_file,), sheet = Path("e").iterdir(), Path("m/monitor.csv")
    for path, cuts in (event_file, range(1, 45)), (sheet, range(2, 11)):
        whole = path.read_bytes()
        for cut in cuts:
            path.write_bytes(whole[:-cut])
            (log,) = sources.read([path.parent], {})
            kept = [x for _, x in log.series.get("eval/return", ())] or log.episodes["return"]
            assert list(kept) == [1, 2]


def test_importing_again_adds_nothing_and_a_longer_log_replaces_its_run():
    for name, score in ("a", 1), ("b", 2):
        monitor(f"{name}/monitor.csv", 0, [f"{score},100,1"])
    rl.import_runs("a", "b", *WORDS)
    before = stamps()
    Path("b").rename("moved")
    rl.import_runs("moved", "a", *WORDS)
    assert stamps() == before
    monitor("a/monitor.csv", 0, ["1,100,1", "5,3,2"])
    rl.import_runs("a", *WORDS)
    assert list(rl.load_episodes()["return"]) == [1, 5, 2]


def test_a_run_that_was_cut_short_has_no_final_score():
    for seed, last in (1, 1000), (2, 300):
        events(f"seed_{seed}", [("eval/return", step, 5) for step in (100, last)])
    runs = rl.import_runs("seed_1", "seed_2", *WORDS)
    assert list(runs.status) == ["finished", "interrupted"]
    assert list(rl.summarize(runs).query("metric == 'final_return'").n_missing) == [1]


@pytest.mark.filterwarnings("ignore:.*line break")
@given(
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ",")]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.permutations(range(5)),
    st.lists(st.booleans(), min_size=5, max_size=5),
)
def test_a_file_as_a_spreadsheet_saves_it_gives_the_same(marks, line_end, order, habits):
    (delimiter, decimal), (mark, title, blanks, capitals, last) = marks, habits
    rows = [[row[i].replace(".", decimal) for i in order] for row in TIDY]
    rows[0] = [name.upper() if capitals else name for name in rows[0]]
    rows[3:3] = [[""] * 5, []] * blanks
    rows[:0] = [["My results", "", "", "", ""], []] * title
    text = "\ufeff" * mark + line_end.join(map(delimiter.join, rows)) + line_end * last
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "x.csv")).write_bytes(text.encode())
        logs = sources.read([path], EVALUATED)
    found = [
        [log.agent, log.task, str(log.seed), str(step), str(value)]
        for log in logs
        for step, value in log.series["eval/return"]
    ]
    assert found == TIDY[1:]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("A;cartpole;0;1.000;5", "thousands"),
        ("A;cartpole;0;5;1.234", "thousands"),
        ("A;cartpole;0;5;1.234,5", "one decimal mark"),
        ("A;cartpole;0;5;#DIV/0!", "line 2"),
        ("A;cartpole;first;5;1", "not a number"),
        ("A;cartpole;0;5;1\na;cartpole;1;5;1", "spell them alike"),
        ("A;cartpole;0;5\nA;cartpole;0;6;1", "4 cells"),
        ("A\xe9;cartpole;0;5;1", "UTF-8"),
    ],
)
def test_a_file_that_is_in_doubt_is_refused_with_the_cause(row, cause):
    Path("x.csv").write_bytes(f"agent;task;seed;step;value\n{row}\n".encode("latin-1"))
    with pytest.raises(rl.InputError, match=cause):
        rl.import_runs("x.csv", tags=EVALUATED)
    assert not Path("runs").exists()


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


@pytest.mark.filterwarnings("ignore:.*only its name")
def test_nothing_in_their_files_is_executed_or_unpickled():
    Path("log").mkdir()
    np.savez("log/evaluations.npz", timesteps=[1], results=np.array([Trap()], object))
    with pytest.raises(rl.InputError, match="pickles"):
        rl.import_runs("log", *WORDS)
    Path("log/evaluations.npz").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(rl.InputError, match="pickles"):
        rl.import_runs("log", *WORDS)
    write("trap.py", "open('sprung', 'w')")
    names = "trap:Task-v0", "${oc.env:HOME}", "../../x"
    write("x.csv", "agent,task,seed,step,value\n" + "".join(f"{x},{x},0,1,1\n" for x in names))
    runs = rl.import_runs("x.csv", tags=EVALUATED)
    assert set(runs.task) == set(runs.agent) == set(names) and not Path("sprung").exists()
    assert all(Path(path).parents[1] == Path("runs/default").absolute() for path in runs.path)


def test_imported_runs_are_compared_with_ours_on_the_same_task():
    write("x.csv", "\n".join(map(",".join, TIDY)) + "\n")
    rl.import_runs("x.csv", tags=EVALUATED)
    run("env=cartpole agent=random steps=2000 seed=0,1")
    compared = rl.compare("runs").query("metric == 'final_return'")
    assert set(compared.env) == {"cartpole"} and len(compared) == 3
    assert "A (imported)" in (rl.report()[0] / "report.md").read_text()
    assert len(rl.verify()) == 1
    with pytest.raises(rl.InputError, match="imported"):
        rl.load_agent(rl.load_runs("runs", "agent=A").path[0])


def test_another_run_never_takes_a_stored_ones_place():
    monitor("log/monitor.csv", 0, ["1,100,1"])
    monitor("more/a.monitor.csv", 0, ["2,100,1"])
    monitor("more/b.monitor.csv", 0, ["3,100,1"])
    for path in "log", "more/a.monitor.csv", "more/b.monitor.csv":
        rl.import_runs(path, *WORDS)
    with pytest.raises(rl.InputError, match="stored already, as seed 0"):
        rl.import_runs("log", *WORDS, "seed=7")
    monitor("log/monitor.csv", 9, ["4,100,1"])
    with pytest.raises(rl.InputError, match="a different run from seed 0"):
        rl.import_runs("log", *WORDS)
    rl.import_runs("log", *WORDS, "seed=7")
    assert list(rl.load_episodes()["return"]) == [1, 2, 3, 4]


def test_the_budget_is_the_same_in_any_order():
    for seed, last in (1, 300), (2, 1250):
        events(f"seed_{seed}/DQN_1", [("eval/episodic_return", step, step) for step in (100, last)])
        rl.import_runs(f"seed_{seed}/DQN_1", *WORDS)
    runs = rl.load_runs()
    assert list(runs.status) == ["interrupted", "finished"] and set(runs.steps) == {1250}
    assert list(runs.seed) == [1, 2] and runs.final_return[1] == 1250


def test_unrelated_and_unfinished_files_do_no_harm():
    monitor("log/latest/0.monitor.csv", 0, ["1,100,1"])
    write("log/latest/1.monitor.csv", '#{"t_start": 1}\n')
    for name in "notes.csv", "latest/._0.monitor.csv":
        Path("log", name).write_bytes(b"\xe9\0\n\n\n")
    np.savez("log/evaluations.npz", timesteps=[], results=[])
    assert len(rl.load_episodes(rl.import_runs("log", *WORDS))) == 1


def test_runs_that_a_further_column_tells_apart_are_not_merged():
    write("x.csv", "seed,step,value,lr\n0,1,5,0.1\n0,1,6,0.2\n")
    with pytest.raises(rl.InputError, match="column lr"):
        rl.import_runs("x.csv", *WORDS, tags=EVALUATED)
    write("run-x-tag-charts_episodic_return.csv", "Wall time,Step,Value\n1,10,1\n")
    with pytest.raises(rl.InputError, match="comes from training"):
        rl.import_runs("run-x-tag-charts_episodic_return.csv", *WORDS, tags=EVALUATED)


def test_one_runs_two_kinds_of_log_are_not_two_runs():
    Path("log").mkdir()
    np.savez("log/evaluations.npz", timesteps=[1, 2, 3], results=[[0.1], [0.2], [0.7]])
    events("tb", [("eval/mean_reward", *pair) for pair in ((1, 0.1), (2, 0.2), (3, 0.7))])
    rl.import_runs("log", *WORDS)
    with pytest.raises(rl.InputError, match="same evaluations as seed 0"):
        rl.import_runs("tb", *WORDS)
    write("other/monitor.csv", '#{"t_start": 1, "env_id": "Acrobot-v1"}\nr,l,t\n1,1,1\n')
    with pytest.raises(rl.InputError, match="a log of Acrobot-v1"):
        rl.import_runs("other", *WORDS)


def test_metrics_over_training_are_taken_at_the_imported_runs_steps():
    events("log", [("eval/mean_reward", step, 9) for step in (200, 400)])
    rl.import_runs("log", *WORDS)
    ours = run("study=s env=cartpole agent=random steps=400 eval.every=50")
    values = dict(series(ours, "eval/return"))
    found = rl.scores("runs").query("arm == 'random' and metric == 'mean_return'").value
    assert list(found) == [pytest.approx((values[200] + values[400]) / 2)]
