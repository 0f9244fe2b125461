"""From Python functions to LLVM IR, which is optimised only once it is linked into a unit."""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import cgutils, codegen, compiler
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import cpu_target

from rl.jit import memory
from rl.origin import sources
from rl.signatures import quote_annotations


class _Unlinked(codegen.JITCodeLibrary):
    """One function's IR. What it calls is only listed, so that a unit links each function once."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True


class Optimized(codegen.JITCodeLibrary):
    """A unit's machine code."""

    _optimize_functions = _Unlinked._optimize_functions

    def _optimize_final_module(self) -> None:
        module = self._final_module
        for function in module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr and function.name not in memory.COUNTS:
                function.linkage = "internal"
        # Unrolling would add half to the time, and nothing to the speed.
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.slp_vectorization = True, False
        options.loop_unrolling = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        first = llvm.create_new_module_pass_manager()
        first.add_sroa_pass()
        first.add_simplify_cfg_pass()
        first.add_instruction_combine_pass()
        first.add_simplify_cfg_pass()
        # Reference counts must be pruned before a loop can be vectorised, and again once inlined.
        for passes in first, builder.getModulePassManager():
            passes.add_refprune_pass()
            passes.run(module, builder)
        if not any(each.name == "numba_parallel_for" for each in module.functions):
            memory.link_into(module, builder)


def translate(
    function: Any, kinds: tuple[Any, ...], result: Any, library: Any, for_python: bool = False
) -> Any:
    quote_annotations(function)
    flags = compiler.Flags()
    flags.nrt = flags.no_cfunc_wrapper = True
    flags.no_compile = flags.no_cpython_wrapper = not for_python
    flags.error_model = "numpy"  # checking for a zero divisor would stop vectorisation
    flags.boundscheck = not sources.is_ours(function.__module__)
    flags.fastmath = FastMathOptions(
        {"reassoc", "contract"} if hasattr(function, "reorders") else False
    )
    typing, target = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(typing, target, function, kinds, result, flags, {}, library)


@cache
def lower(function: Any, kinds: tuple[Any, ...], inline: bool) -> Any:
    library = _Unlinked(cpu_target.target_context.codegen(), function.__qualname__)
    result = translate(function, kinds, None, library)
    if inline:
        library.get_function(result.fndesc.mangled_name).add_function_attribute("alwaysinline")
    return result


def emit_call(lowered: Any, context: Any, builder: Any, args: Any) -> Any:
    context.add_linking_libs([lowered.library, *dict.fromkeys(lowered.library._linking_libraries)])
    return context.call_internal(builder, lowered.fndesc, lowered.signature, args)


def emit_address(context: Any, builder: Any, name: str, find: Callable[[], int]) -> Any:
    """What `find` gives. It is called the first time only, and the answer is kept in a slot."""
    if not (slot := builder.module.globals.get(name)):
        slot = ir.GlobalVariable(builder.module, cgutils.voidptr_t, name)
        slot.linkage, slot.initializer = "internal", cgutils.voidptr_t(None)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
        python = context.get_python_api(builder)
        gil = python.gil_ensure()  # a user's own numba function may have released it
        function = python.unserialize(python.serialize_object(find))
        with builder.if_then(cgutils.is_not_null(builder, function)):
            found = python.call_function_objargs(function, [])
            with builder.if_then(cgutils.is_not_null(builder, found)):
                builder.store(python.long_as_voidptr(found), slot)
            python.decref(found)
        python.decref(function)
        python.gil_release(gil)
        with builder.if_then(cgutils.is_null(builder, builder.load(slot))):
            context.call_conv.return_exc(builder)
    return builder.load(slot)
