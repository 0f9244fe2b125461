import os
import re
from pathlib import Path

import pytest
from support import ROOT, choices, run, tdlab

import rl
from rl.analysis import claims
from rl.config.compose import Composer
from rl.reporting import gallery


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("agent.lrr=1", "unknown key 'agent.lrr'; did you mean 'agent.lr'"),
        ("+agent.lrr=1", "did you mean 'agent.lr'"),
        ("agent=sarsa,random agent.buffer_size=5", "a key of dqn, and of no agent here"),
        ("+only.sarsa.lr=0.1", "unknown key 'only.sarsa.lr'"),
        ("agent=sarsaa", "did you mean 'sarsa'"),
        ("agent.lr=fast", "agent.lr=fast: expected float"),
        ("agent.lr=nan", "agent.lr=nan"),
        ("agent=sarsa agent.lr=2", "<= 1"),
        ("agent.epsilon.end=2", "agent.epsilon.end=2"),
        ("agent.loss=l1", "one of squared, huber"),
        ("+only.dqn.preset=tutorial", "cannot be set this way"),
        ("agent.name=sarsa", "cannot be set this way"),
        ("steps=1.5", "steps=1.5"),
        ("seed=-1", "seed=-1"),
        ("workers=0", "workers=0"),
        ("seed=range(1000000000000)", "1,000,000"),
        ("agent.hidden=[1000000,1000000]", "limit"),
        ("agent.buffer_size=1e12 steps=1e12", "limit"),
        ("study=../up", "names a folder"),
        ("study=NUL", "names a folder"),
        ("env=cliff preset=tutorial", "no settings for dqn on cliff"),
        ("env=gym env.id=Nope-v0", "Nope"),
        ("env=gym env.id=Taxi-v4 env.is_rainy=true", "as env.kwargs.is_rainy"),
        ("env=gym env.id=Taxi-v4 env.gama=0.9", "did you mean 'env.gamma'"),
        ("env=grid env.map=absent", "no file absent"),
        ("env=acrobot agent=sarsa agent.bins=100 agent.tilings=1", "lower agent.bins"),
        ("device=abacus", "device=abacus"),
        ("hydra.run.dir=x", "use out="),
        ("sweep=tuned seed=range(200)", "tuning seeds"),
        ("render=true seed=0,1", "single run"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(words, message):
    with pytest.raises(rl.InputError, match=re.escape(message)):
        run(words)
    assert not list(Path().iterdir())


def test_the_command_refuses_in_one_line():
    assert tdlab("run agent.lrr=1", status=2).count("\n") == 1
    assert "add -m" in tdlab("run seed=0,1", status=2)


def test_help_lists_agents_tasks_and_examples():
    text = tdlab("run --help")
    assert all(
        word in text for word in ("expected_sarsa", "mountain_car", "ablation", "seed=0,1,2")
    )


def test_numbers_take_their_declared_types():
    configs = [choice.config for choice in choices("agent.lr=1e-3,1e-5,1 steps=1e4")]
    assert [repr(config["agent"]["lr"]) for config in configs] == ["0.001", "1e-05", "1.0"]
    assert repr(configs[0]["steps"]) == "10000"


def test_equal_arms_run_once_and_keys_apply_where_they_exist():
    assert list(run("agent.replay=False,false steps=10 seed=0,0").arm) == ["dqn"]
    only = "+only.sarsa.lr=0.3 agent.lr=0.1"
    runs = run(f"agent=dqn,sarsa agent.buffer_size=500,5000 steps=10 {only} study=b")
    assert list(runs.arm) == ["dqn buffer_size=500", "dqn buffer_size=5000", "sarsa"]
    assert list(runs["agent.lr"] == 0.3) == [False, False, True]


def test_a_given_budget_replaces_the_default_and_the_first_reached_ends_the_run():
    budgets = [choices(f"env=cliff {words}")[0].config for words in ("", "steps=7")]
    assert [(each["steps"], each["episodes"]) for each in budgets] == [(None, 500), (7, None)]
    assert len(rl.load_episodes(run("agent=sarsa steps=1e6 episodes=3"))) == 3
    assert rl.load_scalars(run("agent=sarsa steps=70 episodes=1000")).step.max() == 70


def test_interpolations_see_overrides():
    assert (
        choices("steps=50 'agent.target_every=${steps}'")[0].config["agent"]["target_every"] == 50
    )


def test_the_tutorial_preset():
    config = choices("env=corridor preset=tutorial")[0].config
    assert (config["episodes"], config["time_limit"], config["agent"]["hidden"]) == (
        50,
        False,
        [50],
    )
    assert choices("env=corridor preset=tutorial agent=sarsa")[0].config["episodes"] == 10


def test_an_arm_that_the_command_changes_loses_its_name():
    assert {choice.name for choice in choices("sweep=max_bias agent=double_q")} == {
        "Double Q",
        None,
    }


def test_a_users_agent_keeps_its_own_settings_over_its_familys():
    Path("conf/agent").mkdir(parents=True)
    Path("conf/agent/mine.yaml").write_text("defaults: [sarsa, _self_]\nlr: 0.07\n")
    runs = run("env=cliff agent=mine episodes=1", "conf")
    assert (runs["agent.lr"][0], runs["agent.epsilon.start"][0]) == (0.07, 0.1)


def test_long_overrides_give_a_short_portable_folder():
    hidden = f"agent.hidden=[{','.join('1' * 150)}]"
    path = Path(
        run(f"env=gym env.id=probes:probe/Loop-v0 env.max_steps=2 steps=1 {hidden}").path[0]
    )
    assert re.fullmatch(r"runs/default/[\w.-]{1,80}/seed_0", str(path.relative_to(Path.cwd())))


@pytest.mark.parametrize("study", Composer().options("sweep"))
def test_shipped_studies_compose_and_their_claims_name_their_arms(study):
    asked = choices(f"sweep={study}")
    experiment = claims.read_experiment(ROOT / f"experiments/{study}.yaml")
    named = {name for claim in experiment.claims for name in (claim.higher, claim.lower)}
    assert named and named <= {choice.name for choice in asked}
    assert min(len(choice.seeds) for choice in asked) >= (3 if study == "minatar" else 30)
    assert all(map(gallery.from_entry, experiment.figures))


def test_a_remembered_config_follows_its_files(monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "cache")

    def write(name, text):
        (path := Path("conf/agent", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, (1, 1))  # so no edit shows in its time

    def agent():
        return rl.api.request_from(["agent=mine", "env=cliff"], ["conf"]).choices[0].config["agent"]

    write("mine.yaml", "defaults: [sarsa, _self_]\nlr: 0.25")
    first = agent()
    with monkeypatch.context() as patch:
        patch.delattr("rl.config.compose.Composer._load_picks")
        assert agent() == first and first["lr"] == 0.25
    write("mine.yaml", "defaults: [sarsa, _self_]\nlr: 0.75")
    assert agent()["lr"] == 0.75
    write("sarsa.yaml", (ROOT / "conf/agent/q_learning.yaml").read_text())  # hides ours
    assert agent()["_target_"] != first["_target_"]
    write("mine.yaml", "defaults: [sarsa, {optional extra@_here_: more}]\nlr: 0.75")
    assert agent()["n_step"] == 1
    write("extra/more.yaml", "n_step: 3")
    assert agent()["n_step"] == 3


def test_a_dotted_name_can_be_given_keys():
    short, long = (
        choices(f"agent.network{key}=torch.nn.Linear agent.network.bias=false")[0].config
        for key in ("", "._target_")
    )
    assert short == long
    assert short["agent"]["network"] == {"_target_": "torch.nn.Linear", "bias": False}


def test_tables_take_metrics_by_name_and_refuse_a_filter():
    runs = run("env=cliff agent=sarsa,q_learning seed=0,1 episodes=5")
    for table in rl.scores, rl.summarize, rl.compare:
        every, one = table(runs), table(runs, metrics=["mean_return"])
        assert one.equals(every[every.metric == "mean_return"].reset_index(drop=True))
    with pytest.raises(rl.InputError, match="did you mean 'mean_return'"):
        rl.summarize(runs, metrics=["mean_retrun"])
    with pytest.raises(rl.InputError, match="give filters to"):
        rl.summarize("runs", "study=default")
