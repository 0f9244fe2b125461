"""Keys that Hydra would accept, but that the user surely meant for something else."""

import re
from difflib import get_close_matches

from rl.config import schema
from rl.config.tree import Config
from rl.errors import InputError

_OURS = {"seed", *schema.COMMON, *schema.RUN, *schema.Settings.__struct_fields__}


def refuse(config: Config) -> None:
    """`config` is not resolved yet. Any other added key is a note, or serves an interpolation."""
    if not (added := config.keys() - _OURS):
        return
    read = set(re.findall(r"\w+", " ".join(re.findall(r"\$\{[^}]*", repr(config)))))
    for key in sorted(added - read):
        value, owners = config[key], [group for group in schema.COMMON if key in config[group]]
        if key in ("only", "sweep"):
            raise InputError(f"`{key}` works in a command or a sweep's file, not in a config file")
        if isinstance(value, dict) and value.keys() & schema.COMMON:
            raise InputError(f"nothing reads {key}; start its file with `# @package _global_`")
        meant = [f"{group}.{key}" for group in owners if key != "name"]
        # `notes` and `tag` are common keys of users, and a typo there changes no result.
        if meant := meant or get_close_matches(key, _OURS - {"note", "tags"}, 1, 0.8):
            raise InputError(f"nothing reads the key '{key}'; did you mean '{meant[0]}'?")
