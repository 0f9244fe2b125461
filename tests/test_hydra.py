"""What the user wrote is what runs, as it would be under stock Hydra."""

import math
import os
import random
import shlex
from pathlib import Path

import hydra
import pytest
import yaml
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from support import ROOT, final, gym, quick_first, run, stamps, tdlab, write

import rl
from rl import api
from rl.config.tree import flatten

FAST = """# @package _global_
defaults: [{override /env: cartpole}]
agent: {lr: 0.005, batch_size: 128}
"""


def asked(words, **options):
    Path("conf").mkdir(exist_ok=True)
    return api.request_from(shlex.split(words), ["conf", ROOT / "tests/custom"], **options).choices


def draw_tree(rng):
    """Files whose keys overlap, each with numbers of its own, so that the winner can be told."""

    def number():
        return rng.choice(
            ["${scale}", "${oc.select:absent,0.25}", *[rng.randrange(1, 99) / 100] * 5]
        )

    def agent():
        keys = {"lr": number(), "initial_value": number(), "n_step": rng.randrange(1, 5)}
        keys["epsilon"] = {"end": rng.randrange(1, 99) / 100, "steps": rng.choice([7, "${steps}"])}
        return {key: value for key, value in keys.items() if rng.random() < 0.6}

    def save(name, content, defaults=(), header=""):
        defaults = list(defaults)
        defaults.insert(rng.choice([0, len(defaults)]), "_self_")
        write(f"conf/{name}.yaml", header + yaml.safe_dump({"defaults": defaults} | content))

    task = {"_target_": "rl.envs.grid.grid", "layout": "S.G", "auto_defaults": False}
    extras = {"scale": 0.5, "steps": 40, "notes": {"list": [1, 2, 3], "run": "${seed}-${steps}"}}
    write(
        "conf/top.yaml", yaml.safe_dump({"defaults": ["config", {"size": "a"}, "_self_"]} | extras)
    )
    for name in "ab":
        save(f"env/{name}", task | {"gamma": number(), "goal_reward": number()})
        save(f"size/{name}", {"width": number(), name: {"copy": "${..width}"}})
        save(f"agent/{name}", agent(), ["sarsa" if name == "a" else "a"])
        chosen = [{f"override /{group}": rng.choice("ab")} for group in ("agent", "size")]
        overlay = {"agent": agent(), "env": {"gamma": number()}, "scale": rng.randrange(9) / 10}
        content = {"defaults": rng.sample(chosen, rng.randrange(3))} | overlay
        write(f"conf/experiment/{name}.yaml", "# @package _global_\n" + yaml.safe_dump(content))


WORDS = [
    ["agent=a", "agent=b", "agent=a,b", "agent=b,q_learning"],
    ["+experiment=a", "+experiment=b", "+experiment=[a,b]", "+experiment=glob(*)"],
    ["size=b", "size=glob(*,exclude=a)", "~size", "+size@other=b", "size=[a,b]"],
    ["agent.lr=0.125", "++agent.lr=0.375,0.625", "agent.lr=${env.gamma}", "eval={episodes:3}"],
    ["agent.epsilon.end=0.0625", "agent.epsilon={start:0.995,steps:9}"],
    ["scale=0.75", "scale=range(0.25,1,0.25)", "scale='${oc.decode:${oc.env:SCALE}}'"],
    ["seed=3", "seed=range(2)", "seed=choice(4,5)", "seed=${steps}"],
    ["steps=50", "steps=sort(70,60)", "steps=int(8e1)"],
    ["notes.list.1=9", "~notes.run", "notes.list=[4]", "+notes.new={x:[1,null]}", "~notes"],
    ["+memo=x", "++memo='a b'", "+memo=${size}", "+memo=\\${raw}", "+memo=inf"],
]


def stock_jobs(words):
    with hydra.initialize_config_dir(str(ROOT / "conf"), version_base=None):
        loader = hydra.core.global_hydra.GlobalHydra.instance().config_loader()
        loader.get_search_path().prepend("user", f"file://{Path.cwd()}/conf")
        loader.repository.initialize_sources(loader.get_search_path())
        parsed = OverridesParser.create(loader).parse_overrides(words)
        for job in BasicSweeper.split_arguments(parsed, None)[0]:
            yield OmegaConf.to_container(hydra.compose("top", job), resolve=True)


@pytest.mark.parametrize("seed", quick_first(12, range(25)))
def test_each_jobs_config_is_what_stock_hydra_composes(seed, monkeypatch):
    monkeypatch.setenv("SCALE", "0.1875")
    rng = random.Random(seed)
    draw_tree(rng)
    words = [f"env={rng.choice('ab')}", rng.choice(WORDS[0])]
    words += [rng.choice(some) for some in rng.sample(WORDS[1:], 4)]
    if "~size" in words:
        words = [word for word in words if "experiment" not in word and "${size}" not in word]
    ours = api.request_from(words, ["conf"], "top").choices
    own = "agent.family", "agent.name", "env.name", "env.auto_defaults", "env.budget", "preset"

    def comparable(config):
        flat = ({"init_from": None, "env.references": None} | flatten(config)).items()
        return repr(
            sorted((k, x + 0.0 if type(x) is int else x) for k, x in flat if not k.startswith(own))
        )

    jobs = {comparable(x.config | x.settings | {"seed": s}) for x in ours for s in x.seeds}
    assert jobs == set(map(comparable, stock_jobs(words)))


def test_an_experiment_file_outranks_the_tasks_settings():
    write("conf/experiment/fast.yaml", FAST)
    shown = yaml.safe_load(tdlab("run -cd conf +experiment=fast --cfg job --package agent"))
    assert (shown["lr"], shown["batch_size"]) == (0.005, 128)
    assert shown["target_every"] == asked("env=cartpole")[0].config["agent"]["target_every"] != 250
    assert list(run("+experiment=fast steps=5", "conf")["agent.lr"]) == [0.005]


def test_an_inherited_agent_file_outranks_the_tasks_settings():
    write("conf/agent/mid.yaml", "defaults: [dqn, _self_]\nlr: 0.007")
    write("conf/agent/top.yaml", "defaults: [mid, _self_]\ndouble: true")
    assert asked("env=cartpole agent=top")[0].config["agent"]["lr"] == 0.007


def test_a_key_may_follow_the_seed_within_one_arm():
    words = f"{gym('Points')} 'env.kwargs.steps=${{seed}}' agent=random,sarsa steps=20"
    runs = run(f"{words} seed=3,4")
    assert final(runs) == [21, 28] * 2 and list(runs["env.kwargs.steps"]) == [3, 4] * 2
    before = stamps()
    run(f"{words} seed=4,5")
    assert before.items() < stamps().items()
    assert list(rl.summarize("runs").query("metric == 'final_return'").n) == [3, 3]


def test_an_edit_to_one_seeds_file_makes_its_arm_anew():
    for seed in 0, 1:
        write(f"map{seed}.txt", "S" + "." * seed + "G")
    words = "env=grid 'env.map=map${seed}.txt' agent=sarsa steps=300 seed=0,1"
    assert final(first := run(words), "eval/length") == [1, 2]
    write("map1.txt", "S..G")
    assert final(run(words), "eval/length") == final(rl.load_runs(), "eval/length") == [1, 3]
    write("map1.txt", "S.G")
    assert list(run(words).path) == list(first.path) == list(rl.load_runs().path)


def test_an_interpolation_sees_the_tasks_budget():
    config = asked("env=cartpole 'agent.epsilon.steps=${steps}'")[0].config
    assert config["agent"]["epsilon"]["steps"] == 50_000


def test_each_job_goes_to_its_own_study():
    runs = run("env=maze,cliff agent=sarsa steps=5 'study=${env.name}'")
    assert list(runs.study) == list(runs.env) == ["maze", "cliff"]


def test_infinities_and_number_keys_are_stored_as_written():
    write("conf/env/odd.yaml", "defaults: [gym, _self_]\nid: Odd-v0\nkwargs: {pays: {0: 2.5}}")
    write("conf/odd.py", ODD)
    runs = run("env=odd env.id=odd:Odd-v0 env.kwargs.cap=inf agent=sarsa steps=5", "conf")
    kwargs = rl.load_agent(runs.path[0]).config["env"]["kwargs"]
    assert final(runs) == [2.5] and kwargs == {"pays": {0: 2.5}, "cap": math.inf}
    assert list(rl.load_runs("runs", "env.kwargs.cap=inf").path) == list(runs.path)


ODD = """
import gymnasium as gym
class Odd(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)
    def __init__(self, pays, cap):
        self.pay = min(pays[0], cap)
    def reset(self, *, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, self.pay, True, False, {}
gym.register("Odd-v0", Odd)
"""


def test_a_range_gives_the_numbers_that_one_would_type():
    run("agent=sarsa steps=5 'agent.lr=range(0.1,0.35,0.1)'")
    run("agent=sarsa steps=5 agent.lr=0.3")
    assert list(rl.load_runs()["agent.lr"]) == [0.1, 0.2, 0.3]


def test_arms_that_differ_only_in_their_grids_both_run():
    arms = {"low": {"tune": "agent.lr=0.01,0.02"}, "high": {"tune": "agent.lr=0.5,0.6"}}
    sweep = {"overrides": "agent=sarsa steps=50", "arms": arms, "tune": {"seed": 9}}
    write("conf/sweep/grids.yaml", yaml.safe_dump(sweep, sort_keys=False))
    run("sweep=grids", "conf")
    runs = rl.load_runs()
    assert list(runs.arm) == ["low", "high"] and list(runs["agent.lr"] < 0.1) == [True, False]


def test_a_seed_may_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("TASK_ID", "7")
    assert list(run("agent=random steps=1 'seed=${oc.env:TASK_ID}'").seed) == [7]


def test_a_users_file_outranks_a_built_in_of_its_name():
    write("conf/agent/sarsa.yaml", "defaults: [q_learning, _self_]\nlr: 0.03")
    agent = asked("agent=sarsa")[0].config["agent"]
    assert agent["lr"] == 0.03 and agent["_target_"].endswith("QLearning")


@pytest.mark.parametrize("flags", ["", "--dry-run"])
@pytest.mark.parametrize(
    ("words", "remedy"),
    [("hydra.run.dir=x", "out="), ("+experiment=moved", "out="), ("hydra.job.chdir=true", "paths")],
)
def test_hydras_keys_that_cannot_apply_are_refused(words, remedy, flags):
    write("conf/experiment/moved.yaml", "# @package _global_\nhydra: {sweep: {dir: x}}")
    assert remedy in tdlab(f"run -cd conf {words} {flags}", status=2)
    assert not Path("runs").exists()


def test_hydras_flags():
    write("conf/study.yaml", "defaults: [config, {override /agent: sarsa}, _self_]\nsteps: 12")
    assert tdlab("run -cd conf --config-name study --cfg job -p steps") == "12\n"
    assert yaml.safe_load(tdlab("run --cfg hydra"))["hydra"]["runtime"]["choices"]["env"] == "maze"
    assert "agent/base/table" in tdlab("run agent=sarsa --info defaults")
    assert tdlab("--version").startswith("tdlab 0.") and not Path("runs").exists()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("tdlab run agent=s", {"agent=sarsa", "agent=sarsa_lambda"}),
        ("tdlab run -m agent=dyna_q agent.pl", {"agent.planning="}),
        ("tdlab run -cd conf agent=mi", {"agent=mine"}),
    ],
)
def test_tab_completion(line, offered):
    write("conf/agent/mine.yaml", "defaults: [sarsa, _self_]")
    assert set(tdlab("-sc query=bash", env=os.environ | {"COMP_LINE": line}).split()) == offered


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agent: {lr: 0.01}", "@package _global_"),
        ("# @package _global_\nstep: 50", "did you mean 'steps'"),
        ("# @package _global_\nlr: 0.1", "did you mean 'agent.lr'"),
        ("# @package _global_\nonly: {dqn: {lr: 0.1}}", "not in a config file"),
        ("# @package _global_\nenv: {tuned: {sarsaa: {lr: 0.1}}}", "did you mean 'sarsa'"),
        ("# @package _global_\nagent: {replay: false, batch_size: 7}", "agent.replay is false"),
    ],
)
def test_a_files_key_that_would_be_ignored_is_refused(text, message):
    write("conf/experiment/slip.yaml", text)
    with pytest.raises(rl.InputError, match=message):
        asked("+experiment=slip")


def test_a_command_may_switch_off_what_a_file_has_settings_for():
    write("conf/experiment/fast.yaml", FAST)
    assert not asked("+experiment=fast agent.replay=false")[0].config["agent"]["replay"]


def test_a_key_is_used_if_an_interpolation_reads_it():
    network = "{_target_: rl.nets.modules.ConvNet, hidden: '${agent.hidden.0}'}"
    write("conf/agent/mine.yaml", f"defaults: [dqn, _self_]\nnetwork: {network}")
    arms = asked("agent=mine agent.hidden=[8],[9]")
    assert [each.config["agent"]["network"]["hidden"] for each in arms] == [8, 9]


def test_a_users_agent_file_outranks_our_settings_for_its_name():
    write("conf/agent/dqn.yaml", (ROOT / "conf/agent/dqn.yaml").read_text())
    assert asked("env=cartpole")[0].config["agent"]["lr"] == 0.001


def test_a_range_passes_through_zero():
    arms = asked("agent=sarsa 'agent.initial_value=range(-0.3,0.15,0.1)'")
    assert [str(each.config["agent"]["initial_value"]) for each in arms][2:] == [
        "-0.1",
        "0.0",
        "0.1",
    ]
