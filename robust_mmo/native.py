"""Calls by address, which let one compiled optimiser serve every kind of objective.

An optimiser that took its objective as an argument would be compiled again for each one, could not
be cached on disk, and could not take a Python function at all. So it holds a `Callback` instead:
the address of a C function and of that function's state.
"""

import ctypes
from collections.abc import Callable, Generator
from functools import cache
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from driftlab_base.jit import LEAN, Function, lean_kernel

# To pass in place of literals, for each of which Numba would compile the callee once more.
ZERO, ONE, FALSE = cast(tuple[int, int, bool], (np.int64(0), np.int64(1), np.False_))


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, which saves building a wrapper for Python."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True, **LEAN}
    return cast(Function, numba.njit(**options)(function))


class Callback(NamedTuple):
    """A C function `double function(void *state)`, with its argument."""

    function: int
    state: int


def _call(typing_context: Any, callback: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function, state = (builder.extract_value(arguments[0], k) for k in (0, 1))
        pointer = ir.IntType(8).as_pointer()
        prototype = ir.FunctionType(ir.DoubleType(), [pointer]).as_pointer()
        return builder.call(
            builder.inttoptr(function, prototype), [builder.inttoptr(state, pointer)]
        )

    return numba.float64(callback), generate


call: Callable[[Callback], float] = intrinsic(_call)


def _prefetch(typing_context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        prototype = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], prototype)
        start = builder.bitcast(
            context.make_array(array)(context, builder, arguments[0]).data, pointer
        )
        builder.call(function, [start, flag(0), flag(3), flag(1)])  # to read, to keep, as data

    return numba.void(array), generate


prefetch: Callable[[Any], None] = intrinsic(_prefetch)
"""Start to load the beginning of an array into the cache."""


def _store(typing_context: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], builder.inttoptr(arguments[0], arguments[1].type.as_pointer()))

    return numba.void(address, value), generate


store: Callable[[int, Any], None] = intrinsic(_store)


@lean_kernel
def _store_at(address: int, state: Any) -> None:
    store(address, state)


@cache
def _compiled(function: Callable[[Any], float], state_type: Any) -> tuple[Any, int]:
    """Return the C function, and the bytes that its state takes."""
    signature = numba.float64(numba.types.CPointer(state_type))
    context = numba.core.registry.cpu_target.target_context
    compiled = numba.cfunc(signature, cache=True, **LEAN)(function)
    return compiled, context.get_abi_sizeof(context.get_value_type(state_type))


def compiled_callback(function: Callable[[Any], float], state: Any, keep: list[object]) -> Callback:
    """Wrap `function`, which finds the named tuple `state` at index 0 of its argument.

    The callback is valid for as long as the list `keep` lives.
    """
    compiled, size = _compiled(function, numba.typeof(state))
    memory = np.empty(size, dtype=np.uint8)
    _store_at(memory.ctypes.data, state)
    keep += [state, memory]
    return Callback(compiled.address, memory.ctypes.data)


def python_callback(server: Generator[float, Any, None], keep: list[object]) -> Callback:
    """Wrap a generator, which is resumed at each call, and must neither end nor raise.

    A function would not do: Ctrl-C can strike on entry to it, before its `try`, and ctypes drops
    what is raised. A generator resumes inside its `try`.
    """
    next(server)
    function = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)(server.send)
    keep.append(function)
    return Callback(_address(function), 0)


def uniform_callback(rng: np.random.Generator, keep: list[object]) -> Callback:
    """Wrap NumPy's generator, so that each call returns a uniform number in [0, 1)."""
    keep.append(rng)
    interface = rng.bit_generator.ctypes
    return Callback(_address(interface.next_double), interface.state_address)


def _address(function: Any) -> int:
    return cast(int, ctypes.cast(function, ctypes.c_void_p).value)
