"""The plan: each arm's identity and folder, after checking that it can be built."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import msgspec

from rl.build import is_built_in
from rl.config.choice import Choice
from rl.config.labels import is_task_key
from rl.config.tree import Config, targets
from rl.envs.findings import Findings
from rl.errors import InputError, cause
from rl.origin import module_state, provenance, reads, sources
from rl.planning import identity
from rl.planning.arm import Arm, Entry
from rl.planning.identity import digest
from rl.planning.pair import Pair, try_pair
from rl.planning.prepare import Preparer
from rl.store.arms import Folder, Study, folder_name

Trace = Callable[[frozenset[str]], sources.Code]


def make_plan(
    choices: Sequence[Choice], study: Study, preparer: Preparer, winners: bool = False
) -> list[Entry]:
    """Equal arms become one entry. Writes nothing."""
    preparer.finder.own.add(study.name)
    groups = _by_key(choices, winners)
    forerunners = identity.Forerunners(study, set(groups))
    new = [key for key in groups if not study.folders.get(key)]
    for as_then in False, True:
        for key in new:
            for old_key in forerunners.take(groups[key][0], winners, as_then):
                study.move(old_key, key)
    plan = [make_entry(key, some, preparer, preparer.trace) for key, some in groups.items()]
    for entry in plan:
        place(entry, study)
    return plan


def _by_key(choices: Sequence[Choice], winners: bool) -> dict[str, list[Choice]]:
    """A tuned arm is known by its other keys, so that a new winner supersedes the old one."""
    keys = [digest((identity.untuned if winners else identity.template)(x), 10) for x in choices]
    entries = defaultdict(set)
    for key, choice in zip(keys, choices):
        entries[key].add(choice.entry)
    groups = defaultdict(list)
    for key, choice in zip(keys, choices):
        apart = winners and len(entries[key]) > 1  # they differ only in their grids
        groups[digest([key, choice.entry], 10) if apart else key].append(choice)
    return groups


def make_entry(
    key: str, choices: list[Choice], preparer: Preparer, trace: Trace = sources.trace
) -> Entry:
    """With its version, but no folder yet."""
    first, tried = choices[0], []
    for choice in choices if first.by_seed else [first]:
        try:
            tried.append(_try(choice, choices if not first.by_seed else [choice], preparer))
        except Exception as error:
            reason = error if isinstance(error, InputError) else cause(error)
            pair = f"{choice.config['agent']['name']} on {choice.config['env']['name']}"
            raise InputError(f"{pair}: {reason}") from error
    code = trace(frozenset(name for each in tried for name in each.modules))
    libraries, own = provenance.versions(code.libraries), sources.users(code.files)
    on_import, assigned = module_state.inspect(own)
    arms = []
    for each in tried:
        data = reads.digests(on_import | each.read)
        sources.remember(Path(path).absolute() for path in data)
        setup = replace(each.setup, script=each.setup.script.with_assigned(assigned))
        arms.append(Arm(setup, code, libraries, data, each.seconds, each.built_in, key))
        arms[-1].starts = each.starts
        optional = {
            "by_seed": first.by_seed,
            "task_files": _task_files(setup.config, preparer, trace),
        }
        arms[-1].extra = {"fitted": first.fitted} | {k: x for k, x in optional.items() if x}
    version = _version(first, arms[0])
    for arm in arms:
        arm.version = version
    by_choice = zip(choices, arms if first.by_seed else arms * len(choices))
    entry = Entry(choices, {seed: arm for choice, arm in by_choice for seed in choice.seeds})
    entry.why_slow = tried[0].why_slow
    if named := next((choice for choice in choices if choice.name), None):
        task = {k: x for k, x in identity.template(named).items() if is_task_key(k)}
        entry.notes = {"name": named.name, "order": named.order, "task": digest(task, 10)}
    return entry


def _task_files(config: Config, preparer: Preparer, trace: Trace) -> dict[str, str]:
    """A digest for each module and data file behind the task alone, whatever the agent."""
    if is_built_in(config["env"]):
        return {}
    alone, prepared = {"env": config["env"]}, preparer.task(config)
    script = preparer.script(alone)
    named = [name for target in targets(alone) for name in sources.modules_in(target)]
    code = trace(frozenset(sources.users([*named, *prepared.task.modules, *script.modules])))
    on_import, assigned = module_state.inspect(own := sources.users(code.files))
    found = {name: code.digests[name] for name in own} | reads.digests(on_import | prepared.read)
    return found | {"__main__": digest(script.with_assigned(assigned).digest, 16)}


def _try(choice: Choice, alike: list[Choice], preparer: Preparer) -> Pair:
    if "init_from" not in choice.config:
        return try_pair(choice.config, preparer)
    from rl.planning import transfer

    seeds = [seed for each in alike for seed in each.seeds]
    runs, origin = preparer.finder.starts(choice.config, seeds, choice.settings["out"])
    config = choice.config
    if "agent.reward_scale" in choice.unfitted:  # nobody wrote it
        config = transfer.with_scale_of(runs[seeds[0]], config)
    pair = try_pair(config, preparer)
    setup = replace(pair.setup, inputs=pair.setup.inputs | {"init_from": origin})
    transfer.check(runs[seeds[0]], replace(setup, config=setup.config | {"device": "cpu"}))
    return pair._replace(setup=setup, starts=runs, modules=pair.modules | {transfer.__name__})


def _version(choice: Choice, arm: Arm) -> str:
    findings, inputs = arm.setup.findings, arm.inputs.items()
    made_of = [arm.sources, arm.libraries, {k: x for k, x in inputs if k not in choice.by_seed}]
    made_of.append([] if choice.by_seed else sorted(arm.data.values()))  # type: ignore[arg-type]
    if findings.repeatable and not choice.by_seed:
        flat = identity.essence(identity.stored(arm.config), arm.config)
        return digest([*made_of, flat, msgspec.to_builtins(findings)], 8)
    return digest([*made_of, identity.essence(identity.template(choice), choice.config)], 8)


def place(entry: Entry, study: Study) -> None:
    """Finds the entry's folders, or says why the stored ones do not serve."""
    choice, arm = entry.choices[0], entry.arm
    folders = study.folders.get(arm.key, [])
    version = fitting_version(entry, folders)
    serving = [folder for folder in folders if folder.counts_as(version)]
    own = sorted((x for x in serving if x.version == version), key=lambda x: len(x.path.name))
    name = folder_name(arm.config, choice.changed | choice.by_seed, arm.key, version)
    path = own[0].path if own else study.path / name
    entry.folders = list(dict.fromkeys([path, *(folder.path for folder in serving)]))
    for each in entry.arms.values():
        each.version, each.folder = version, path
    if own and own[0].sample and not arm.setup.findings.repeatable and not choice.by_seed:
        # Each trial of such a task finds other numbers, so an arm keeps its first.
        config = {key: x for key, x in own[0].sample["config"].items() if key != "seed"}
        findings = msgspec.convert(own[0].sample["trial"], Findings)
        arm.setup = replace(arm.setup, config=config, findings=findings)
    others = [x for x in folders if x not in serving and not x.notes.superseded and x.has_result()]
    if others:
        then = others[-1].sample
        now = entry.arms.get(then["config"]["seed"], arm).record(entry.seeds[0])
        entry.reasons = [*identity.changes(then, now, arm.code), *outdated(others[-1], entry)]
        entry.reasons = entry.reasons or ["the task, or what it imports, is no longer the same"]


def fitting_version(entry: Entry, folders: Sequence[Folder]) -> str:
    """Some files matter to single runs, so no version can cover them. An edit moves the arm on."""
    versions = (digest([entry.arm.version, n], 8) if n else entry.arm.version for n in count())
    return next(
        version
        for version in versions
        if not any(outdated(folder, entry) for folder in folders if folder.counts_as(version))
    )


def outdated(folder: Folder, entry: Entry) -> list[str]:
    """What has changed for single runs in this folder."""
    by_seed, found = entry.choices[0].by_seed, []
    for then in folder.records() if by_seed or not entry.arm.built_in else ():
        edited = identity.edited_files(then, () if by_seed else entry.arm.data)
        if by_seed and (arm := entry.arms.get(then["config"]["seed"])):
            old, new = identity.stored(then["config"]), identity.stored(arm.config)
            edited += [key for key in by_seed if old.get(key) != new.get(key)]
            edited += [
                new[key]
                for key, x in arm.inputs.items()
                if key in by_seed and then["inputs"].get(key) != x
            ]
        found += [f"{name} changed" for name in edited]
    return list(dict.fromkeys(found))
