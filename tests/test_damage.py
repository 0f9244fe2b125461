"""Damaged, doubled and stray files cost no more than their own run, and give no wrong score."""

import os
import random
import re
import shutil
import warnings
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, edit, gym, results, run, stamps, stop_after, tdlab, write
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rl

pytestmark = pytest.mark.filterwarnings("ignore::rl.StoreWarning")
HARMS = {
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: os.truncate(path, path.stat().st_size // 2),
    "junk": lambda path: path.write_bytes(random.Random(0).randbytes(path.stat().st_size or 9)),
    "removed": Path.unlink,
}
NORMALIZED = "env=gym env.id=CartPole-v1 env.wrappers=[gymnasium.wrappers.NormalizeObservation]"
MASKED = "env=gym env.id=Taxi-v4"
SHORT = "agent=sarsa steps=600 eval.every=300 log.every=10 eval.episodes=2"


def scored(**options):
    found = rl.scores("runs", **options).query("state == 'scored'")
    return {(row.arm, row.seed, row.metric): row.value for row in found.itertuples()}


def each_damaged(harm, pattern="**/*"):
    """Yields each file, damaged in a store that is otherwise as it was."""
    shutil.copytree("runs", "whole")
    for path in [path for path in Path("runs").glob(pattern) if path.is_file()]:
        shutil.rmtree("runs")
        shutil.copytree("whole", "runs")
        HARMS[harm](path)
        yield path


def can_be_read(truth, early):
    assert scored().items() <= truth.items() and scored(at_step=300).items() <= early.items()
    rl.load_scalars(), rl.load_episodes()
    for path in rl.load_runs().path:
        try:
            rl.load_agent(path)
        except rl.InputError as error:
            assert re.search("damaged|did not finish|command again|is missing", str(error))


@pytest.mark.parametrize(
    ("task", "harm"),
    [
        pytest.param(task, harm, marks=[pytest.mark.slow] * (harm not in quick))
        for task, quick in [("env=student", HARMS), (NORMALIZED, ["cut"]), (MASKED, [])]
        for harm in HARMS
    ],
)
def test_each_file_of_a_finished_run(task, harm):
    words = f"{task} {SHORT}"
    run(words)
    whole, truth, early = results("runs"), scored(), scored(at_step=300)
    for _ in each_damaged(harm):
        can_be_read(truth, early)
        folder = run(words).path[0]
        assert results("runs") == whole and scored() == truth
        assert len(EventAccumulator(folder).Reload().Scalars("train/epsilon")) == 61
        rl.load_agent(folder)


@pytest.mark.parametrize("harm", HARMS)
def test_each_file_of_an_unfinished_run(harm, monkeypatch):
    words = f"env=student {SHORT}"
    run(words)
    whole, truth, early = results("runs"), scored(), scored(at_step=300)
    shutil.rmtree("runs")
    stop_after(words, 455, monkeypatch)
    assert scored(at_step=300) == early
    damaged = set()
    for path in each_damaged(harm):
        can_be_read(truth, early)
        run(words)
        assert results("runs") == whole
        damaged.add(path.name)
    assert "checkpoint.pkl" in damaged


@pytest.mark.parametrize("harm", HARMS)
def test_each_file_of_a_run_of_format_1(harm):
    shutil.copytree(ROOT / "tests/stored/format_1/default", "runs/default")
    truth, early = scored(), scored(at_step=300)
    for path in each_damaged(harm, "*/*sarsa*/seed_0/*"):
        can_be_read(truth, early)
        if path.name in ("scalars.jsonl", "episodes.bin"):
            assert list(rl.load_runs().status) == ["finished", "damaged"]


@pytest.mark.slow
def test_each_file_of_the_compile_cache():
    command = "run env=cartpole agent=random steps=50"
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").absolute())}}
    tdlab(f"{command} out=whole", **options)
    cached = {path: path.stat().st_size for path in Path("cache").glob("*.jit")}
    assert len(cached) > 2
    for harm in HARMS:  # all at once, as each file is read without the others
        for path in list(Path("cache").rglob("*.*")):
            HARMS[harm](path)
        tdlab(f"{command} out={harm}", **options)
        assert results(harm) == results("whole")
        assert all(path.stat().st_size > 0.9 * size for path, size in cached.items())


def test_a_damaged_run_is_named_left_out_and_made_anew():
    command = "run -m env=cliff agent=sarsa episodes=50 seed=0,1,2"
    tdlab(command)
    HARMS["cut"](log := Path(rl.load_runs().path[1], "episodes.bin"))
    assert list(rl.load_runs().status) == ["finished", "damaged", "finished"]
    assert rl.load_episodes().run.nunique() == 2
    assert "seed 1 damaged (episodes.bin" in (rl.report()[0] / "report.md").read_text()
    assert str(log) in tdlab(f"{command} --dry-run")
    assert str(log) in (output := tdlab(command)) and "1 trained now" in output


def test_stray_files_are_named_and_block_nothing():
    words = "env=cliff agent=sarsa episodes=5 seed=0,1"
    arm = Path(run(words).path[0]).parent
    write(f"{arm}.tgz", "")
    strays = {"runs/run.json": "[]", "runs/sacred/1/run.json": '{"status": "COMPLETED"}'}
    strays[f"{arm}/seed_1/run.json"] = ""
    for path, text in strays.items():
        write(path, text)
    output = tdlab("runs ls")
    assert all(path in output for path in strays) and "1 finished, 1 damaged" in output
    assert list(run(words).status) == ["finished"] * 2


def test_a_seed_counts_once():
    runs = run("env=cliff agent=sarsa,q_learning episodes=60 seed=range(5)")
    truth, arm = rl.compare(runs), Path(runs.path[0]).parent
    for copy in f"{arm}.bak", arm.with_name(f"Copy of {arm.name}"):
        shutil.copytree(arm, copy)
    shutil.copytree(runs.path[7], f"{runs.path[7]} (2)")
    with pytest.warns(rl.StoreWarning, match="is a copy"):
        assert list(rl.load_runs().path) == list(runs.path)
    for doubled in "runs", pd.concat([runs, runs]), pd.concat([rl.scores(runs)] * 2):
        pd.testing.assert_frame_equal(rl.compare(doubled), truth)


def test_versions_are_never_pooled():
    for out, layout, seeds in ("old", "S.G", "0,1"), ("new", "S.G\n", "1,2,3"):
        write("map.txt", layout)
        run(f"env=grid env.map=map.txt agent=sarsa steps=50 seed={seeds} out={out}")
    both = pd.concat([rl.load_runs("old"), rl.load_runs("new")])
    assert list(rl.summarize(both).query("metric == 'final_return'").n) == [2, 3]
    shutil.copytree("old", "new", dirs_exist_ok=True)
    assert list(rl.load_runs("new").seed) == [1, 2, 3]


@pytest.mark.parametrize("tag", ["eval/return", "step", "exact/regret"])
def test_an_agent_cannot_log_over_our_tags(tag):
    with pytest.raises(rl.InputError, match=f"'{tag}'"):
        run(f"agent=plain agent.tag={tag} steps=5")


@pytest.mark.parametrize("task", ["env=corridor", gym("Points")])
def test_a_value_that_is_not_a_number_is_a_divergence(task):
    assert list(run(f"{task} agent=plain agent.nan=true steps=5").status) == ["diverged"]


@pytest.mark.parametrize("word", ["''", "out=", "' '"])
def test_an_empty_word_removes_nothing(word):
    run("agent=random steps=1")
    assert "empty word" in tdlab(f"runs rm {word} --yes", status=2) and stamps()


def test_the_users_files_in_a_run_are_left_alone(monkeypatch):
    words = f"env=student {SHORT}"
    stop_after(words, 455, monkeypatch)
    folder = Path(rl.load_runs().path[0])
    names = "notes.txt", ".ipynb_checkpoints/a", "events.out.tfevents.1.host.2", "../plot.png"
    for name in names:
        write(folder / name, "mine")
    assert list(run(words).status) == ["finished"]
    tdlab("runs rm agent=sarsa --yes")
    left = {path for path in folder.parent.rglob("*") if path.is_file()}
    assert left == {(folder / name).resolve() for name in names}


def test_a_whole_store_gives_no_warning():
    with warnings.catch_warnings(action="error", category=rl.StoreWarning):
        rl.load_agent(run(f"{gym('Points')} agent=plain steps=5").path[0])


def test_a_misplaced_run_is_not_taken_for_the_one_that_belongs_there():
    words = "env=cliff agent=sarsa,q_learning episodes=9 seed=0,7"
    run(f"{words} out=whole")
    first, second = map(Path, run(f"{words} seed=0").path)
    shutil.copytree(first, first.with_name("seed_7"))
    shutil.copytree(first, second.with_name("seed_7"))
    run(words)
    pd.testing.assert_frame_equal(rl.scores("runs"), rl.scores("whole"))


def test_a_changed_record_is_damaged_but_other_line_ends_and_a_pruned_agent_are_not():
    folders = list(map(Path, run("env=cliff agent=sarsa episodes=9 seed=0,1,2").path))
    edit(folders[0] / "run.json", '"lr": 0.5', '"lr": 0.6')
    for name in "run.json", "scalars.jsonl":
        (folders[1] / name).write_bytes((folders[1] / name).read_bytes().replace(b"\n", b"\r\n"))
    (folders[2] / "agent.npz").unlink()
    assert list(rl.load_runs().status) == ["damaged", "finished", "finished"]
