"""What a study records about its problems and optimisers, so that it never mixes two kinds."""

import math
from functools import partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from robust_mmo.problems import Problem
from robust_mmo.results import Optimiser
from robust_mmo.studies.settings import Settings, digest
from robust_mmo.suite import is_published

PROBES = 3


def describe_problem(problem: Problem) -> Settings:
    """Return a problem's figures, and a few values that change when its functions do."""
    low, high = problem.bounds.T
    # Multiples of the golden ratio fall on no special point of the domain.
    fractions = (
        np.arange(1, PROBES * problem.d + 1).reshape(PROBES, -1) * (math.sqrt(5) - 1) / 2 % 1
    )
    x = low + fractions * (high - low)
    f = problem.f(x)
    probes = {
        "bounds": problem.bounds.tolist(),
        "disturbed": problem.disturbance.apply(x, fractions[::-1]).tolist(),
        "f": f.tolist() if np.array_equal(f, problem.f(x)) else "noisy",
        "f_eff": problem.f_eff(x).tolist(),
    }
    return problem.row() | {"published": is_published(problem), "probes": probes}


def describe_optimiser(name: str, optimiser: str | Optimiser) -> Settings:
    """Return an optimiser's name, and for a user's own a digest of its code and parameters."""
    return {
        "name": name,
        "code": None if isinstance(optimiser, str) else digest(_parts(optimiser, set())),
    }


def _parts(value: Any, seen: set[int]) -> object:
    """Spell out code and the constants that it uses, without addresses, paths or line numbers."""
    match value:
        case None | bool() | int() | float() | str() | bytes():
            return value
        case np.ndarray() | np.generic():
            return _parts(value.tolist(), seen)
        case tuple() | list():
            return [_parts(item, seen) for item in value]
        case set() | frozenset():
            return sorted(repr(_parts(item, seen)) for item in value)
        case dict():
            return _parts(list(value.items()), seen)
        case CodeType():
            return value.co_code, value.co_names, _parts(value.co_consts, seen)
        case partial():
            return _parts((value.func, value.args, value.keywords), seen)
        case MethodType():
            return _parts((value.__func__, value.__self__), seen)
        case ModuleType() | type() | BuiltinFunctionType():
            return value.__name__
    if id(value) in seen:
        return None
    seen.add(id(value))
    if isinstance(value, FunctionType):
        used = [value.__globals__.get(name) for name in _names(value.__code__)]
        own = [
            item
            for item in used
            if getattr(item, "__module__", value.__module__) == value.__module__
        ]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return _parts((value.__code__, value.__defaults__, value.__kwdefaults__, cells, own), seen)
    kind = type(value)
    library = kind.__module__.startswith("robust_mmo")
    methods = (
        [] if library else [item for item in vars(kind).values() if isinstance(item, FunctionType)]
    )
    return kind.__name__, _parts((methods, getattr(value, "__dict__", None)), seen)


def _names(code: CodeType) -> list[str]:
    inner = (item for item in code.co_consts if isinstance(item, CodeType))
    return [*code.co_names, *(name for item in inner for name in _names(item))]
