"""How a kernel calls a function that was made after the kernel was compiled.

Kernels are compiled once and cached on disk. A model reaches them as the addresses of functions of
(i, j, new_i, new_j). Each returns 64 bits, which hold an integer or a double.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any, Protocol

from llvmlite import ir
from numba import cfunc, types
from numba.extending import intrinsic

from driftlab_base.jit import inlined

Handle = tuple[int, int]
"""The address of a function, and of the data that it takes as its first argument."""
NO_FUNCTION: Handle = (0, 0)
# Above a result of one byte, a function may say for how many more flips that result will hold.
REACH_SHIFT = 8

Callback = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)
"""Gives a Python function of five integers an address."""


class Function(Protocol):
    """Something that kernels can call for as long as it lives."""

    calls_python: bool

    def handle(self) -> Handle:
        """Return the handle for kernels that run in this thread."""

    def check(self) -> None:
        """Raise any error that this thread's calls have met. Kernels cannot pass one on."""


@cache
def compiled_reader(read: Callable[..., Any]) -> Any:
    """Compile a function of an array of words and four counts, so that it has an address."""
    return cfunc(types.int64(types.CPointer(types.int64), *[types.int64] * 4), cache=True)(read)


def _call(context: Any, function: Any, data: Any, i: Any, j: Any, new_i: Any, new_j: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        pointer = builder.inttoptr(arguments[0], ir.FunctionType(word, [word] * 5).as_pointer())
        return builder.call(pointer, arguments[1:])

    return types.int64(*[types.int64] * 6), generate


def _as_double(context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.DoubleType())

    return types.float64(types.int64), generate


def _unforeseen(context: Any, count: Any) -> Any:
    """Return a loop's counter in a way that LLVM cannot see through, so that it does not unroll.

    An unrolled loop of random length has several branches that cannot be predicted, not one.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        return builder.asm(ir.FunctionType(word, [word]), "", "=r,0", arguments, side_effect=False)

    return types.int64(types.int64), generate


call_address, as_double, unforeseen = map(intrinsic, (_call, _as_double, _unforeseen))


@inlined
def whole(function: Handle, i: int, j: int, new_i: int, new_j: int) -> int:
    """Call a function whose values are integers."""
    value: int = call_address(function[0], function[1], i, j, new_i, new_j)
    return value


@inlined
def real(function: Handle, i: int, j: int, new_i: int, new_j: int) -> float:
    """Call a function whose values are doubles."""
    value: float = as_double(call_address(function[0], function[1], i, j, new_i, new_j))
    return value
