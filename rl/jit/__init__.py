"""All of the compilation machinery. The same source runs compiled or as plain Python.

A *part* is a NamedTuple of arrays, numbers, generators and other parts, with ordinary methods.
A *kernel* is a function that is compiled even when Python calls it.
"""

from rl.jit.entries import bind, bind_methods, compile_ahead
from rl.jit.kernels import (
    kernel,
    optional,
    optional_kernel,
    reordering_kernel,
    shared,
    shared_kernel,
)
from rl.jit.parts import compilable, is_part, part
from rl.jit.units import announce, clock

__all__ = [
    "announce",
    "bind",
    "bind_methods",
    "clock",
    "compilable",
    "compile_ahead",
    "is_part",
    "kernel",
    "optional",
    "optional_kernel",
    "part",
    "reordering_kernel",
    "shared",
    "shared_kernel",
]
