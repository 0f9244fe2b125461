"""Cheaper versions of numba's allocation and reference counting, for units that start no threads.

A DQN step makes and drops some thirty small arrays. Atomic counts and `malloc` would each be a
tenth of its time. So the main thread keeps what it drops, in one list for each power of two.
"""

import ctypes
import sysconfig
import threading
from typing import Any

from llvmlite import binding as llvm

COUNTS = "NRT_incref", "NRT_decref"  # numba prunes calls of these by name
LARGE = 2**16  # bytes, from which on an array is not kept
_ULONG = f"i{8 * ctypes.sizeof(ctypes.c_ulong)}"
_THREAD = (  # On this platform a thread's identity is in a register, which saves two calls.
    "%self = call ptr @llvm.thread.pointer.p0()\n  %thread = ptrtoint ptr %self to i64"
    if sysconfig.get_platform() == "linux-x86_64"
    else f"%thread = call {_ULONG} @PyThread_get_thread_ident()"
)
_owner, _lists = ctypes.c_ulong(threading.main_thread().ident or 0), (ctypes.c_void_p * 64)()
llvm.add_symbol("tdlab_owner", ctypes.addressof(_owner))
llvm.add_symbol("tdlab_lists", ctypes.addressof(_lists))

# An array of ours has no destructor, and its list in place of the destructor's argument.
# While it lies in that list, its count points to the next.
_CODE = f"""
%MemInfo = type {{ i64, ptr, ptr }}  ; the count, the destructor and its argument

@tdlab_owner = external global {_ULONG}
@tdlab_lists = external global ptr
declare {_ULONG} @PyThread_get_thread_ident()
declare ptr @llvm.thread.pointer.p0()
declare ptr @NRT_MemInfo_alloc_aligned(i64, i32)
declare void @NRT_MemInfo_call_dtor(ptr)
declare i64 @llvm.ctlz.i64(i64, i1)

define ptr @tdlab_allocate(i64 %size, i32 %align) {{
  {_THREAD}
  %owner = load {_ULONG}, ptr @tdlab_owner
  %owns = icmp eq {_ULONG} %thread, %owner
  %small = icmp ult i64 %size, {LARGE}
  %keeps = and i1 %owns, %small
  br i1 %keeps, label %look, label %plain
plain:
  %any = call ptr @NRT_MemInfo_alloc_aligned(i64 %size, i32 %align)
  ret ptr %any
look:
  %padded = or i64 %size, 63
  %zeros = call i64 @llvm.ctlz.i64(i64 %padded, i1 true)
  %list = getelementptr ptr, ptr @tdlab_lists, i64 %zeros
  %kept = load ptr, ptr %list
  %empty = icmp eq ptr %kept, null
  br i1 %empty, label %make, label %take
take:
  %next = load ptr, ptr %kept
  store ptr %next, ptr %list
  store i64 1, ptr %kept
  ret ptr %kept
make:
  %room = lshr i64 -1, %zeros
  %new = call ptr @NRT_MemInfo_alloc_aligned(i64 %room, i32 64)
  %failed = icmp eq ptr %new, null
  br i1 %failed, label %made, label %mark
mark:
  %home = getelementptr %MemInfo, ptr %new, i32 0, i32 2
  store ptr %list, ptr %home
  br label %made
made:
  ret ptr %new
}}

define void @NRT_incref(ptr %info) alwaysinline {{
  %none = icmp eq ptr %info, null
  br i1 %none, label %done, label %count
count:
  %before = load i64, ptr %info
  %after = add i64 %before, 1
  store i64 %after, ptr %info
  ret void
done:
  ret void
}}

define void @NRT_decref(ptr %info) alwaysinline {{
  %none = icmp eq ptr %info, null
  br i1 %none, label %done, label %count
count:
  %before = load i64, ptr %info
  %after = sub i64 %before, 1
  store i64 %after, ptr %info
  %last = icmp eq i64 %after, 0
  br i1 %last, label %drop, label %done
drop:
  call void @tdlab_drop(ptr %info)
  ret void
done:
  ret void
}}

define internal void @tdlab_drop(ptr %info) {{
  %home = getelementptr %MemInfo, ptr %info, i32 0, i32 2
  %list = load ptr, ptr %home
  %first = ptrtoint ptr @tdlab_lists to i64
  %at = ptrtoint ptr %list to i64
  %offset = sub i64 %at, %first
  %ours = icmp ult i64 %offset, {ctypes.sizeof(_lists)}
  {_THREAD}
  %owner = load {_ULONG}, ptr @tdlab_owner
  %owns = icmp eq {_ULONG} %thread, %owner
  %keeps = and i1 %ours, %owns
  br i1 %keeps, label %keep, label %free
keep:
  %next = load ptr, ptr %list
  store ptr %next, ptr %info
  store ptr %info, ptr %list
  ret void
free:
  call void @NRT_MemInfo_call_dtor(ptr %info)
  ret void
}}
"""


def link_into(module: Any, builder: Any) -> None:
    for function in module.functions:
        if function.name == "NRT_MemInfo_alloc_aligned":
            function.name = "tdlab_allocate"
    ours = llvm.parse_assembly(_CODE)
    ours.triple, ours.data_layout = module.triple, module.data_layout
    module.link_in(ours)
    for name in *COUNTS, "tdlab_allocate":
        module.get_function(name).linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.run(module, builder)
