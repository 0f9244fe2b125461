import os
from pathlib import Path

import numpy as np
import torch
from support import run, stop_after
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.context import RequestContext
from tensorboard.plugins import base_plugin
from tensorboard.plugins.hparams import backend_context, metadata, summary_v2

import rl
from rl.store import events
from rl.store.agents import pack_agent, read_agent


def board(path, tag):
    return [
        (event.step, event.value) for event in EventAccumulator(str(path)).Reload().Scalars(tag)
    ]


def test_tensorboard_shows_each_step_once_after_a_resume(monkeypatch):
    words = "agent=sarsa steps=1000 log.every=10 eval.every=1000"
    stop_after(words, 505, monkeypatch)
    path = run(words).path[0]
    stored = rl.load_scalars().query("tag == 'train/epsilon'")
    np.testing.assert_allclose(board(path, "train/epsilon"), stored[["step", "value"]], atol=1e-7)
    assert list(stored.step) == list(range(0, 1001, 10))


def test_hparams_are_what_tensorboard_would_write():
    config = {"on": True, "off": False, "n": 0, "lr": 1e-3, "top": np.inf, "name": "λ"}
    Path("events").write_bytes(events.hparams(config, "abc", 1.0))
    (event,), found = events.read(Path("events")), []
    for summary in (
        event.summary,
        summary_v2.hparams_pb(config | {"code": "abc"}, start_time_secs=0),
    ):
        plugin = summary.value[0].metadata.plugin_data
        found.append((metadata.parse_session_start_info_plugin_data(plugin.content), summary))
        plugin.content = b""  # a map's entries are written in any order
    assert found[0] == found[1]


def test_hparams_show_every_agents_keys():
    run("agent=sarsa steps=10 study=a")
    run("agent=dqn steps=10 study=b")
    runs = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory("runs").Reload()
    provider, ctx = data_provider.MultiplexerDataProvider(runs, "runs"), RequestContext()
    context = backend_context.Context(base_plugin.TBContext(data_provider=provider))
    sources = context.hparams_metadata(ctx, ""), context.hparams_from_data_provider(ctx, "", None)
    experiment = context.experiment_from_metadata(ctx, "", True, *sources)
    names = {info.name for info in experiment.hparam_infos}
    assert {
        "agent.bins",
        "agent.buffer_size",
        "agent.hidden",
        "code",
    } <= names and "seed" not in names


def test_every_point_and_episode_is_kept():
    runs = run("env=corridor agent=q_learning steps=25000 log.every=1")
    scalars, episodes = rl.load_scalars(runs), rl.load_episodes(runs)
    assert (scalars.tag == "train/epsilon").sum() == 25001
    lengths = scalars.query("tag == 'train/length'")
    np.testing.assert_array_equal(
        lengths[["episode", "step", "value"]], episodes[["episode", "step", "length"]]
    )
    assert (
        len(rl.load_episodes(run("env=max_bias agent=sarsa episodes=10000 log.every=1e5"))) == 10000
    )


def test_any_nested_state_survives_without_pickles():
    state = {
        "a": {0: (1, None), (2, 3): [np.arange(3), "x", -np.inf]},
        "file": torch.ones(2),
        "n": 2**100,
    }
    np.savez("agent.npz", **pack_agent(state))
    assert repr(read_agent(Path())) == repr(state)


def test_brief_runs_share_a_wait_yet_each_record_follows_its_own_files(monkeypatch):
    late = []

    def fsync(descriptor):
        path = Path(f"/proc/self/fd/{descriptor}").readlink()
        folder = path if path.is_dir() else path.parent
        if folder.name.startswith("seed_"):
            late.append(((folder / "run.json").exists(), len(list(folder.parent.glob("seed_*")))))

    monkeypatch.setattr("os.fsync", fsync)
    for name in "FLUSH_SECONDS", "GROUP_SECONDS":
        monkeypatch.setattr(f"rl.runner.job.{name}", 1e9)
    assert list(rl.run("agent=sarsa", "steps=100", "seed=range(11)").status) == ["finished"] * 11
    assert set(late) == {(False, 8), (False, 11)}


def test_a_run_counts_as_finished_only_once_all_its_files_are_on_disk(monkeypatch):
    synced = {}

    def fsync(descriptor):
        assert not list(Path("runs").rglob("run.json"))
        synced[os.fstat(descriptor).st_ino] = os.fstat(descriptor).st_size

    monkeypatch.setattr("os.fsync", fsync)
    monkeypatch.setattr("rl.runner.job.FLUSH_SECONDS", 1e9)
    run = Path(rl.run("agent=sarsa", "steps=100").path[0])
    kept = [run, *(path for path in run.iterdir() if path.name != "lock")]
    assert {"run.json", "scalars.jsonl", "episodes.bin", "agent.npz"} < {x.name for x in kept}
    assert all(synced[path.stat().st_ino] == path.stat().st_size for path in kept)
