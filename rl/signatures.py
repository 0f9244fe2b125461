"""Signatures of users' code, whose annotations may name what only a type checker imports."""

import ast
import inspect
import sys
from annotationlib import Format, get_annotations
from collections.abc import Callable
from typing import Any


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """With its annotations evaluated. A piece of one that cannot be evaluated becomes `Any`."""
    try:
        return inspect.signature(function, eval_str=True)
    except Exception:  # an annotation may be any expression, or any text
        found = inspect.signature(function, annotation_format=Format.STRING)
    module = sys.modules.get(getattr(function, "__module__", ""))
    evaluate = _Evaluator(getattr(module, "__dict__", {})).evaluate
    return found.replace(
        parameters=[
            x.replace(annotation=evaluate(x.annotation)) for x in found.parameters.values()
        ],
        return_annotation=evaluate(found.return_annotation),
    )


def quote_annotations(function: Any) -> None:
    """Turn them into text if they cannot be evaluated, which numba and cloudpickle both do."""
    try:
        get_annotations(function)
    except Exception:
        function.__annotations__ = get_annotations(function, format=Format.STRING)


class _Evaluator(ast.NodeTransformer):
    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names | {"_unknown": Any}

    def evaluate(self, annotation: Any) -> Any:
        if not isinstance(annotation, str):
            return annotation
        try:
            return eval(ast.unparse(self.visit(ast.parse(annotation, mode="eval"))), self.names)
        except Exception:
            return Any

    def visit(self, node: ast.AST) -> ast.AST:
        node = self.generic_visit(node)
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            try:
                eval(ast.unparse(node), self.names)
            except Exception:
                return ast.Name("_unknown")
        return node
