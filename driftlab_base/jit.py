"""The Numba decorators that all hot loops use."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL.

    There is no fast-math, because error bounds rely on IEEE rounding. Numba cannot be interrupted,
    so a long job calls its kernel in slices. The cache notices changes to the kernel's own file
    only: after editing a kernel that others call, delete the `__pycache__` folders.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile a small helper into the kernels that call it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
