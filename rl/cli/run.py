"""Train one run or a sweep."""

import argparse
import shlex
import time
from collections import Counter, defaultdict
from collections.abc import Sequence

from rl import api
from rl.cli import Parser, listing_text, spelled
from rl.config.compose import Composer
from rl.config.labels import described, label
from rl.config.tree import spell
from rl.errors import InputError
from rl.planning.arm import Entry
from rl.runner import reuse
from rl.runner.sweep import explain, plan_name
from rl.store import files
from rl.training.gain import improved
from rl.view import text

EXAMPLES = [
    ("env=cliff agent=sarsa", "one run"),
    ("-m agent=dqn,sarsa seed=0,1,2", "six runs"),
    ("-m env=cartpole agent.lr=1e-3,3e-3 seed='range(30)'", "a grid"),
    ("env=acrobot study=mine steps=20000 eval.every=2000", "a study, budget and evaluations"),
    ("-m sweep=cliff", "a named sweep"),
    ("env=gym env.id=Taxi-v4 agent=q_learning", "a Gymnasium task"),
    ("env=corridor agent=q_learning preset=tutorial render=true", "watch it learn"),
    ("env=cartpole --cfg job", "every key and its value"),
]
NOT_REPEATABLE = (
    "A task is not repeatable if the same seed gives different results. To fix that, draw random "
    "numbers from np.random or random in its constructor, and from self.np_random or the given "
    "rng afterwards. A Gymnasium task's reset must call super().reset(seed=seed).\n"
)


def main(argv: list[str]) -> int:
    started, parser = time.monotonic(), Parser("run")
    api.add_flags(parser)
    add = parser.add_argument
    add("-n", "--dry-run", action="store_true", help="list the plan and stop")
    add("-c", "--cfg", choices=["job", "hydra", "all"], help="print the resolved config and stop")
    add("-p", "--package", metavar="KEY", help="with --cfg, print only this part")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    add(
        "-i",
        "--info",
        nargs="?",
        const="all",
        choices=topics,
        help="print Hydra's debug information",
    )
    add("-sc", "--shell-completion", action="store_true", help="install=bash, zsh or fish")
    add(
        "--resolve", "--run", action="store_true", help="no effect; accepted because Hydra has them"
    )
    if {"-h", "--help"} & set(argv):
        known = api.add_flags(argparse.ArgumentParser(add_help=False)).parse_known_intermixed_args
        parser.epilog = _catalogue(Composer(known(argv)[0].config_dir))
    args = parser.parse_intermixed_args(argv)
    if args.shell_completion:
        from rl.cli.hydra_flags import complete

        complete(parser, args)
        return 0
    if args.package and not args.cfg:
        raise InputError("--package goes with --cfg job")
    request = api.request_from(args.overrides, args.config_dir, args.config_name, args.multirun)
    if args.cfg or args.info:
        from rl.cli.hydra_flags import show_config, show_info

        show_config(request, args.cfg, args.package) if args.cfg else show_info(request, args.info)
        return 0

    failed = 0
    for outcome in api.carry_out(request, f"{spelled('run')} {shlex.join(argv)}", args.dry_run):
        if args.dry_run:
            _show_plan(outcome.tuning, "Tuning runs first. The best settings then join the plan.")
            _show_plan(outcome.plan, f"The plan for {outcome.study.path}")
        else:
            failed += (lost := _show_results(outcome.plan))
            _show_counts(outcome, lost, time.monotonic() - started)
    return 1 if failed else 0


def _show_counts(outcome: api.Outcome, failed: int, seconds: float) -> None:
    total = sum(len(entry.seeds) for entry in outcome.plan)
    counts = f"{outcome.made - failed:,} trained now, {total - outcome.made:,} already done"
    counts += f", {failed:,} not finished" * bool(failed)
    print(f"Runs: {total:,} ({counts}) in {seconds:.1f} s")
    if outcome.trials:
        print(f"Tuning runs trained now: {outcome.trials:,}")
    out = shlex.quote(outcome.request.settings.out)
    filters = shlex.join([f"study={outcome.study.name}", f"plan={plan_name(outcome.plan)}"])
    print(f"\nCurves:  tensorboard --logdir {out}\nReport:  {spelled('analyze')} {out} {filters}")


def _catalogue(composer: Composer) -> str:
    lines = []
    for group, title in ("agent", "agents"), ("env", "tasks"), ("sweep", "sweeps"):
        lines.append(f"{title} ({group}=NAME):")
        for name in composer.options(group):
            first = composer.find(group, name).read_text(encoding="utf-8-sig").partition("\n")[0]
            lines.append(f"  {name:16}{first.removeprefix('# ') if first.startswith('#') else ''}")
        lines.append("")
    lines += ["examples:", *(f"  {spelled('run')} {words}  # {what}" for words, what in EXAMPLES)]
    return "\n".join(lines)


def _labels(plan: Sequence[Entry]) -> list[tuple[str, str]]:
    arms = []
    for entry in plan:
        arm = described(entry.arm.config, entry.arm.inputs, entry.choices[0].by_seed)
        arms.append(arm._replace(name=entry.notes.get("name"), key=entry.arm.key))
    return label(arms)


def _show_plan(plan: Sequence[Entry], title: str) -> None:
    rows, missing = [], [len(entry.missing()) for entry in plan]
    if plan:
        reuse.find(plan, plan[0].arm.folder.parent)
        missing = [n - len(entry.elsewhere) for n, entry in zip(missing, plan)]
    for names, entry, n in zip(_labels(plan), plan, missing):
        rows.append([*names, *map(str, (len(entry.seeds), len(entry.seeds) - n, n))])
    if rows:
        explain(plan)
        print(title)
        text.show(text.table(["task", "arm", "seeds", "done", "to run"], rows))
        print(f"To run: {sum(missing):,} of {sum(len(entry.seeds) for entry in plan):,}")
        if elsewhere := sum(len(entry.elsewhere) for entry in plan):
            print(f"Done in another study, and so to be copied: {elsewhere:,}")


def _show_results(plan: Sequence[Entry]) -> int:
    """Reads the store, which knows of runs made elsewhere too. Says how many runs failed."""
    rows, causes, failed = [], defaultdict(list), 0
    for (task, arm), entry in zip(_labels(plan), plan):
        statuses: Counter[str] = Counter()
        finals, gains = defaultdict(list), []
        for seed in entry.seeds:
            record = files.readable_record(entry.path(seed))
            statuses[status := record.get("status", "not run")] += 1
            for tag, value in record.get("final", {}).items():
                if tag in ("eval/return", "exact/regret", "train/outside_support"):
                    finals[tag].append(value)
            gains += [record["gain"]] if "gain" in record else []
            if status != "finished":
                causes[f"{task}, {arm}", status, record.get("error", "")].append(seed)
                failed += status != "diverged"
        tuned = entry.notes.get("tuned", {}).items()
        arm += "".join(f" ({k}={spell(x['value'])}{', on the edge' * x['edge']})" for k, x in tuned)
        counts = ", ".join(f"{n} {status}" for status, n in statuses.items())
        optimal = finals["exact/regret"] and not any(finals["exact/regret"])
        notes = {
            "not clearly better than untrained": gains and not optimal and not improved(gains),
            "returns lie outside agent.v_min to agent.v_max": max(
                finals["train/outside_support"], default=0
            )
            > 0.02,
            "not repeatable": not entry.arm.setup.findings.repeatable,
        }
        scores = (listing_text.of_values(finals[tag]) for tag in ("eval/return", "exact/regret"))
        rows.append([task, arm, counts, *scores, "; ".join(x for x in notes if notes[x])])
    header = ["task", "arm", "runs", "final return ± SD", "regret ± SD", "note"]
    shown = [i for i in range(len(header)) if i < 4 or any(row[i] for row in rows)]
    text.show(text.table([header[i] for i in shown], [[row[i] for i in shown] for row in rows]))
    if not all(entry.arm.setup.findings.repeatable for entry in plan):
        print(NOT_REPEATABLE)
    for (arm, status, error), seeds in causes.items():
        print(f"{status}: {arm}, seed {', '.join(map(str, seeds))}: {error}")
    if failed:
        out = shlex.quote(str(plan[0].arm.folder.parent))
        print(f"Tracebacks:  {spelled('runs')} show {out} plan={plan_name(plan)} status=failed\n")
    return failed
