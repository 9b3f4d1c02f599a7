"""The values, on arrays, of a function that could not be traced."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markov.expressions.tracing import Opaque

SPOT_CHECKS = 32


def call_on_arrays(function: Opaque, arguments: list[NDArray[Any]]) -> NDArray[Any]:
    """Return the values at integer arguments: in one call if that is safe, or point by point."""
    arguments = list(np.broadcast_arrays(*arguments))
    values = _in_one_call(function, arguments)
    if values is not None:
        return values
    with np.errstate(over="raise"):
        points = map(function, *(argument.ravel().tolist() for argument in arguments))
        return np.fromiter(points, dtype=object).reshape(arguments[0].shape)


class _Guarded(np.ndarray[Any, Any]):
    """An array whose integer arithmetic raises where it would wrap around."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise TypeError("only entrywise operations act on each state alone")
        plain = [np.asarray(arg) if isinstance(arg, _Guarded) else arg for arg in args]
        result = ufunc(*plain)
        if result.dtype.kind in "iu":
            size = np.abs(ufunc(*(np.asarray(arg, dtype=float) for arg in plain))).max()
            if not size < np.iinfo(result.dtype).max / 2:
                raise OverflowError
        return result.view(_Guarded)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is not np.where:
            raise TypeError("only entrywise operations act on each state alone")
        return np.where(*map(np.asarray, args)).view(_Guarded)


def _in_one_call(function: Opaque, arguments: list[NDArray[Any]]) -> NDArray[Any] | None:
    try:
        with warnings.catch_warnings(action="error"):
            values = np.asarray(function.function(*(array.view(_Guarded) for array in arguments)))
    except Exception:  # it wants single numbers, or overflows
        return None
    if values.shape != arguments[0].shape or values.dtype.kind not in "bif":
        return None
    places = np.linspace(0, values.size - 1, min(values.size, SPOT_CHECKS)).astype(int)
    singly = [function(*(int(array.flat[place]) for array in arguments)) for place in places]
    agree = np.allclose(values.flat[places], np.array(singly, dtype=float), rtol=1e-12, atol=0)
    return values if agree and np.isfinite(values).all() else None
