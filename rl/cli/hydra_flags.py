"""Hydra's flags that print something and stop: --cfg, --info and --shell-completion."""

import argparse
import os
from typing import Any

import yaml
from hydra._internal import utils
from hydra._internal.hydra import Hydra
from hydra.errors import HydraException
from omegaconf import OmegaConf

from rl.config.compose import Composer
from rl.config.sweep import Request
from rl.config.tree import Config
from rl.errors import InputError


def jobs(request: Request) -> list[Config]:
    """Each arm's config, as its first run would get it."""
    return [each.config | {"seed": each.seeds[0]} | each.settings for each in request.choices]


def show_config(request: Request, which: str, package: str | None) -> None:
    own: Any = OmegaConf.to_container(Hydra.get_sanitized_hydra_cfg(request.base.composed()))
    shown = (
        [own]
        if which == "hydra"
        else [own | job if which == "all" else job for job in jobs(request)]
    )
    if package and package != "_global_":
        for name in package.split("."):
            if not all(isinstance(each, dict) and name in each for each in shown):
                raise InputError(f"--package {package} is not in the config")
            shown = [each[name] for each in shown]
        if not isinstance(shown[0], dict | list):
            print(*shown, sep="\n")
            return
        print(f"# @package {package}")
    print(yaml.safe_dump_all(shown, sort_keys=False), end="")


def show_info(request: Request, which: str) -> None:
    class Settled(Hydra):
        def compose_config(self, *args: Any, **options: Any) -> Any:
            """With the task's settings laid beneath the user's, as a run gets them."""
            composed = super().compose_config(*args, **options)
            return OmegaConf.create(jobs(request)[0] | {"hydra": composed.hydra})

    composer = request.composer
    overrides = [*request.base.overrides, *composer.hydra_words]
    Settled("tdlab", composer.loader).show_info(which, composer.name, overrides)


def complete(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    if line := os.environ.get("COMP_LINE"):
        words = line.split()
        start = 2 if len(words) > 1 and (words[1] == "run" or words[1].endswith(".py")) else 1
        args = argparse.Namespace(**vars(args))
        typed = parser.parse_known_intermixed_args(words[start:])[0]
        args.config_dir, args.config_name = typed.config_dir, typed.config_name
        # Hydra reads the line itself, and knows neither our commands nor our flags.
        os.environ["COMP_LINE"] = " ".join(["tdlab", "-m", *typed.overrides]) + " " * (
            line.endswith(" ") or not typed.overrides
        )
        # Its own parser cannot be built since Python 3.14, which checks help strings.
        utils.get_args = lambda args=None: argparse.Namespace(
            overrides=typed.overrides, multirun=True
        )
    composer = Composer(args.config_dir, args.config_name)
    try:
        Hydra("tdlab", composer.loader).shell_completion(composer.name, args.overrides)
    except (ValueError, HydraException) as error:
        raise InputError(f"--shell-completion: {' '.join(str(error).split())}") from None
