"""Names for tasks and arms, made of what sets each apart from the others."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from rl.config.tree import Config, flatten, spell
from rl.origin.sources import digest

# These change how an agent learns a task, not what its undiscounted return means.
LEARNING_KEYS = ("env.gamma", "env.features", "env.threshold", "env.references")
IMPORTED = "tdlab:imported"  # in place of an agent's `_target_`
BUDGET_KEYS = ("steps", "episodes")
EDITION = " @"  # in a task's label, before the digest of a file that was edited


class Described(NamedTuple):
    config: Config  # flat, without a seed
    inputs: dict[str, str]  # see `made_from`
    name: str | None = None  # from a sweep's file
    key: str = ""


def made_from(record: Config) -> dict[str, str]:
    """A digest for each file that a run's config names, and for those behind its task."""
    behind = record.get("task_files", {})
    # Where each seed has files of its own, only those that two runs share can be compared.
    if behind and not any(map(is_task_key, record.get("by_seed", ()))):
        behind = {"every": digest(repr(sorted(behind.values())))}
    return record["inputs"] | {f"env.{name} file": x for name, x in behind.items()}


def described(config: Config, inputs: dict[str, str], by_seed: Config) -> Described:
    """Keys that depend on the seed appear as they were written."""
    flat = {key: value for key, value in flatten(config).items() if key != "seed"} | by_seed
    return Described(flat, {key: x for key, x in inputs.items() if key not in by_seed})


def label(arms: Sequence[Described]) -> list[tuple[str, str]]:
    """The task's label and the arm's, for each arm of one study."""
    tasks = _label_tasks(arms)
    labels = [""] * len(arms)
    for members in _groups(len(arms), lambda i: tasks[i]):
        for i, text in zip(members, _label_arms([arms[i] for i in members])):
            labels[i] = text
    return list(zip(tasks, labels))


def differing(configs: Sequence[Config]) -> list[str]:
    keys = sorted({key for config in configs for key in config}, key=_place)
    return [key for key in keys if _varies([config.get(key) for config in configs])]


def _varies(values: list[object]) -> bool:
    return values.count(values[0]) < len(values) and len(set(map(spell, values))) > 1


def _place(key: str) -> tuple[bool, str]:
    return not key.startswith("agent."), key


def describe(
    base: str, config: Config, keys: Sequence[str], prefix: str = "agent.", digits: int = 12
) -> str:
    shown = {key.removeprefix(prefix): config[key] for key in keys if config.get(key) is not None}
    for start in [key for key in shown if key.endswith(".start")]:  # a constant schedule
        schedule = start.removesuffix(".start")
        if shown[start] == shown.get(f"{schedule}.end"):
            shown[schedule] = shown.pop(start)
            del shown[f"{schedule}.end"]
    texts = (spell(_short(x, digits)) if isinstance(x, float) else spell(x) for x in shown.values())
    return " ".join([base, *map("{}={}".format, shown, texts)])


def _short(value: float, digits: int) -> float:
    """A number that a person typed stays as it is, and one that a program drew is rounded."""
    return value if float(f"{value:.8g}") == value else float(f"{value:.{digits}g}")


def is_imported(config: Config) -> bool:
    return config.get("agent._target_") == IMPORTED


def is_task_key(key: str) -> bool:
    return key.startswith("env.") and key not in LEARNING_KEYS


def _label_tasks(arms: Sequence[Described]) -> list[str]:
    settings = [{k: v for k, v in arm.config.items() if is_task_key(k)} for arm in arms]
    bases = [each.get("env.id") or each["env.name"] for each in settings]
    labels = [""] * len(arms)
    for members in _groups(len(arms), lambda i: bases[i]):
        keys = differing([settings[i] for i in members])
        for i in members:
            labels[i] = describe(bases[i], settings[i], keys, "env.")
    for members in _groups(len(arms), lambda i: labels[i]):
        found = {item for i in members for item in arms[i].inputs.items() if is_task_key(item[0])}
        editions = Counter(key for key, _ in found)  # several, if a file was edited between runs
        for i in members:
            edited = (x[:6] for key, x in arms[i].inputs.items() if editions[key] > 1)
            labels[i] = EDITION.join([labels[i], *edited])
    return labels


def _label_arms(arms: Sequence[Described]) -> list[str]:
    configs = [arm.config for arm in arms]
    task_wide = [key for key in differing(configs) if key in BUDGET_KEYS]
    bases = [arm.name or describe(arm.config["agent.name"], arm.config, ["preset"]) for arm in arms]
    bases = [x + " (imported)" * is_imported(arm.config) for x, arm in zip(bases, arms)]
    labels = [""] * len(arms)
    for members in _groups(len(arms), lambda i: bases[i]):
        keys = differing(alike := [configs[i] for i in members])
        plain, digits = _plain_schedules(alike, keys), _digits(alike, keys)
        for i in members:
            shown = _shown_keys(configs[i], keys, plain)
            shown += [] if arms[i].name else task_wide
            labels[i] = describe(bases[i], configs[i], shown, digits=digits)
    counts = Counter(labels)
    return [text if counts[text] == 1 else f"{text} {arm.key}" for text, arm in zip(labels, arms)]


def _shown_keys(config: Config, keys: Sequence[str], plain: set[str]) -> list[str]:
    """A constant schedule gets both of its ends, so that it reads as one number."""
    shown = [key for key in keys if key not in plain or _is_constant(config, key)]
    starts = [key for key in shown if key.endswith(".start") and _is_constant(config, key)]
    return shown + [key.replace(".start", ".end") for key in starts]


def _is_constant(config: Config, key: str) -> bool:
    schedule = key.rpartition(".")[0]
    return config.get(f"{schedule}.start") == config.get(f"{schedule}.end")


def _plain_schedules(configs: Sequence[Config], keys: Sequence[str]) -> set[str]:
    """The ends of a schedule that some arms make constant, and on which the others agree."""
    plain = set()
    for start in (key for key in keys if key.endswith(".start")):
        ends = start, f"{start.removesuffix('start')}end"
        moving = {tuple(map(x.get, ends)) for x in configs if not _is_constant(x, start)}
        plain |= set(ends) if len(moving) == 1 else set()
    return plain


def _digits(configs: Sequence[Config], keys: Sequence[str]) -> int:
    """The fewest from 3 up that keep the values of each key apart."""
    columns = [{x[key] for x in configs if isinstance(x.get(key), float)} for key in keys]
    apart = (
        n
        for n in range(3, 12)
        if all(len({f"{x:.{n}g}" for x in each}) == len(each) for each in columns)
    )
    return next(apart, 12)


def _groups(n: int, key: Callable[[int], Hashable]) -> list[list[int]]:
    groups = defaultdict(list)
    for i in range(n):
        groups[key(i)].append(i)
    return list(groups.values())
