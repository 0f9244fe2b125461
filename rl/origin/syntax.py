"""A syntax tree as text that is the same under every Python, which `ast.dump`'s is not."""

import ast
from typing import Any


def dump(node: Any, python: str = "3.14") -> str:
    """What `ast.dump` gives in that version. Format 1 hashed the text of 3.11 to 3.14."""
    if isinstance(node, list):
        return f"[{', '.join([dump(each, python) for each in node])}]"
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = [
        f"{name}={dump(value, python)}"
        for name, value in ast.iter_fields(node)
        if _is_shown(node, name, value, python)
    ]
    return f"{type(node).__name__}({', '.join(fields)})"


def _is_shown(node: ast.AST, name: str, value: Any, python: str) -> bool:
    if value == []:
        return python == "3.12" or (python == "3.11" and name != "type_params")
    if value is None:
        return not hasattr(type(node), name)  # a field that may be left out has a default there
    return (name, value) != ("is_lazy", 0)
