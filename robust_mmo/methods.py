"""The optimisers by name, and `maximize`, which runs one on any function."""

from collections.abc import Callable
from concurrent.futures import Executor
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftlab_base import InputError, Progress, silent
from robust_mmo.checks import Floats
from robust_mmo.objective import Objective
from robust_mmo.results import Found, Modes, Optimiser

# Each is imported on first use, so that no method waits for the libraries of another.
METHODS = {
    "auto": "robust_mmo.auto:search",
    "nmmso": "robust_mmo.optimisers:plain_nmmso",
    "nmmso+asa": "robust_mmo.optimisers:nmmso_asa",
    "rs-cmsa": "robust_mmo.optimisers:plain_rs_cmsa",
    "rs-cmsa+asa": "robust_mmo.optimisers:rs_cmsa_asa",
}
PAPER_METHODS = ("nmmso", "nmmso+asa", "rs-cmsa", "rs-cmsa+asa")


def method_name(name: object) -> str:
    """Return the name of a method as `METHODS` spells it."""
    key = str(name).strip().lower()
    if key not in METHODS:
        raise InputError(f"There is no method {name!r}: choose from {', '.join(METHODS)}.")
    return key


def optimise(method: str | Optimiser, objective: Objective, rng: np.random.Generator) -> Modes:
    """Run one optimiser and check its answer."""
    optimiser = method if callable(method) else resolve_name(METHODS[method_name(method)])
    modes = optimiser(objective, rng)
    if not isinstance(modes, Modes):
        raise InputError(f"An optimiser must return Modes(x, f_eff), not a {type(modes).__name__}.")
    return modes.checked(objective.bounds)


def maximize(
    f: Callable[[Floats], Any],
    bounds: ArrayLike,
    disturbance: object,
    budget: int = 10_000,
    *,
    rng: int | np.random.SeedSequence | np.random.Generator | None = None,
    vectorized: bool = False,
    method: str | Optimiser = "auto",
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Found:
    """Find the designs x with the highest mean of f(x + disturbance).

    Args:
        f: Takes one point of shape (d,) and returns a number. With `vectorized=True` it takes
            shape (k, d) and returns shape (k,). It is never called outside the bounds.
        bounds: One pair (low, high) for each coordinate.
        disturbance: For each coordinate, or once for all, a pair (low, high) of uniform offsets,
            a half-width, or a SciPy distribution. It is truncated to the bounds.
        budget: The most points at which f may be evaluated.
        rng: A seed, which repeats the run exactly.
        method: `auto`, `nmmso`, `nmmso+asa`, `rs-cmsa` or `rs-cmsa+asa`; or an optimiser, such as
            `NMMSO(particles=8)` or your own. Without ASA, the paper's two ignore the disturbance.
        executor: Evaluates each batch of points in parallel. The result is the same.
        progress: Called with the evaluations spent and the budget.

    Raises:
        ObjectiveError: If f raises, or returns anything but finite numbers. The error's
            `evaluations` holds what was already paid for, and so does a KeyboardInterrupt's.
    """
    objective = Objective(
        f, bounds, disturbance, budget, vectorized=vectorized, executor=executor, progress=progress
    )
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"rng must be a seed of at least 0 or a Generator, not {rng!r}.") from None
    try:
        modes = optimise(method, objective, generator)
    except BaseException as stop:
        stop.evaluations = objective.evaluations  # type: ignore[attr-defined]
        raise
    return Found(
        modes.x,
        modes.f_eff,
        np.full(len(modes.x), np.nan) if modes.stderr is None else modes.stderr,
        modes.local or Modes(modes.x[:0], modes.f_eff[:0], modes.f_eff[:0]),
        getattr(method, "__name__", str(method)) if callable(method) else method_name(method),
        modes.how,
        objective.disturbance,
        objective.evaluations,
        modes.landscape,
    )
