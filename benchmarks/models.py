"""The model that most benchmarks use, and how they put a question to `markov`."""

from collections.abc import Callable
from typing import Any

import markov
from benchmarks.jobs import Prepare

Build = Callable[[], Any]
"""Returns a new model or chain."""


def star(n: int, alpha: float = 0.5, beta: float = 0.5) -> Any:
    return markov.RLSPD(markov.BilinearStar(n, alpha, beta))


def ask(function: str, build: Build, *arguments: Any, **options: Any) -> Prepare:
    """Time the model, its chain and the answer together."""
    return lambda: lambda: getattr(markov, function)(build(), *arguments, **options)
