"""Signatures of users' code, whose annotations may name what only a type checker imports."""

import inspect
import sys
from annotationlib import Format, get_annotations
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, get_type_hints


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """With its annotations evaluated. One that cannot be is left out."""
    try:
        return inspect.signature(function, eval_str=True)
    except Exception:  # an annotation may be any expression, or any text
        found = inspect.signature(function, annotation_format=Format.FORWARDREF)
    names = getattr(sys.modules.get(getattr(function, "__module__", "")), "__dict__", {})
    parameters = [
        each.replace(annotation=_evaluated(each.annotation, names))
        for each in found.parameters.values()
    ]
    return inspect.Signature(parameters)


def quote_annotations(function: Any) -> None:
    """Turn them into text if they cannot be evaluated, which numba and cloudpickle both do."""
    try:
        get_annotations(function)
    except Exception:
        function.__annotations__ = get_annotations(function, format=Format.STRING)


def _evaluated(annotation: Any, names: dict[str, Any]) -> Any:
    holder = SimpleNamespace(__annotations__={"value": annotation})
    try:
        return get_type_hints(holder, names, include_extras=True)["value"]
    except Exception:
        return inspect.Parameter.empty
