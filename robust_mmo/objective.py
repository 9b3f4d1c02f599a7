"""The function as optimisers see it: counted, checked and recorded."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftlab_base import InputError, Progress, silent
from robust_mmo.checks import Floats, read_bounds, read_budget, read_disturbance, read_points

# The most tasks that a vectorised batch is split into for an executor.
MAX_PIECES = 64


@dataclass(frozen=True, eq=False)
class Evaluations:
    """The points at which f returned a number, in the order in which they were asked for."""

    x: Floats
    f: Floats

    def __len__(self) -> int:
        return len(self.f)

    def __repr__(self) -> str:
        return f"Evaluations({len(self)} points)"


class ObjectiveError(InputError):
    """f raised, or returned what is no finite number. `evaluations` holds all that it did give."""

    evaluations: Evaluations


class Objective:
    """What an optimiser is given. Calling it on points of shape (k, d) returns f, of shape (k,).

    It refuses points outside `bounds` and more of them than `remaining`.

    >>> objective = Objective(sum, bounds=[(0, 1), (0, 1)], disturbance=0.1, budget=10)
    >>> objective([[0.5, 0.25]]), objective.remaining
    (array([0.75]), 9)
    """

    def __init__(
        self,
        f: Callable[[Floats], Any],
        bounds: ArrayLike,
        disturbance: object,
        budget: int,
        *,
        vectorized: bool = False,
        horizon: int | None = None,
        executor: Executor | None = None,
        progress: Progress = silent,
    ) -> None:
        if not callable(f):
            raise InputError(f"f must be a function, not a {type(f).__name__}.")
        self.bounds = read_bounds(bounds)
        self.d = len(self.bounds)
        self.disturbance = read_disturbance(disturbance, self.bounds)
        self.budget = read_budget(budget, self.d)
        self.horizon = horizon or self.budget
        """The budget of the whole run. It is larger than `budget` at a study's early snapshots."""
        self.nfev = 0
        self.function, self.vectorized = f, vectorized
        self.executor, self.progress = executor, progress
        self.points, self.values = np.empty((self.budget, self.d)), np.empty(self.budget)

    @property
    def remaining(self) -> int:
        """The evaluations that are left."""
        return self.budget - self.nfev

    @property
    def evaluations(self) -> Evaluations:
        """All that has been paid for so far."""
        return Evaluations(self.points[: self.nfev], self.values[: self.nfev])

    def __call__(self, x: ArrayLike) -> Floats:
        points = read_points(x, self.bounds)
        if len(points) > self.remaining:
            raise InputError(
                f"The optimiser asked for {len(points)} evaluations, with {self.remaining} left."
            )
        start = self.nfev
        self.points[start : start + len(points)] = points
        if len(points):
            self.evaluate_next(len(points))
        return self.values[start : self.nfev].copy()

    def evaluate_next(self, count: int) -> None:
        """Evaluate the `count` points that have been written to `points` after those paid for."""
        # f gets a copy, so that it can keep or change its argument.
        batch = self.points[self.nfev : self.nfev + count].copy()
        if self.executor is not None:
            self._evaluate_on(self.executor, batch)
        elif self.vectorized:
            self._record_many(self.function, batch, count)
            self.progress(self.nfev, self.budget)
        else:
            for row in range(count):
                self._record_one(self.function, batch[row])
                self.progress(self.nfev, self.budget)

    def _evaluate_on(self, executor: Executor, batch: Floats) -> None:
        """Evaluate in parallel. After a failure, what is under way is still awaited and kept."""
        pieces = min(len(batch), MAX_PIECES) if self.vectorized else len(batch)
        pending = deque(
            (part, executor.submit(self.function, (part if self.vectorized else part[0]).copy()))
            for part in np.array_split(batch, pieces)
        )
        try:
            while pending:
                self._collect(*pending.popleft())
                self.progress(self.nfev, self.budget)
        except BaseException as stop:
            started = [(part, future) for part, future in pending if not future.cancel()]
            for part, future in started:
                # Whoever presses Ctrl-C does not want to wait.
                if future.done() or not isinstance(stop, KeyboardInterrupt):
                    with suppress(ObjectiveError):
                        self._collect(part, future)
            if isinstance(stop, ObjectiveError):
                stop.evaluations = self.evaluations
            raise

    def _collect(self, part: Floats, future: Future[Any]) -> None:
        self.points[self.nfev : self.nfev + len(part)] = part
        if self.vectorized:
            self._record_many(methodcaller("result"), future, len(part))
        else:
            self._record_one(methodcaller("result"), future)

    def _record_one(self, function: Callable[[Any], Any], argument: Any) -> None:
        try:
            value = function(argument)
        except Exception as error:
            raise self._failure(f"raised {error!r} at {self._next_point()}") from error
        if not isinstance(value, float):
            numbers = _as_numbers(value)
            if numbers is None or numbers.size != 1:
                raise self._failure(
                    f"must return one number, but gave {_describe(value)} at {self._next_point()}"
                )
            value = numbers.item()
        if not math.isfinite(value):
            raise self._failure(f"returned {value} at {self._next_point()}")
        self.values[self.nfev] = value
        self.nfev += 1

    def _record_many(self, function: Callable[[Any], Any], argument: Any, count: int) -> None:
        start, stop = self.nfev, self.nfev + count
        try:
            returned = function(argument)
        except Exception as error:
            raise self._failure(f"raised {error!r} on points of shape {count, self.d}") from error
        values = _as_numbers(returned)
        if values is None or values.shape not in ((count,), (count, 1)):
            raise self._failure(
                f"must return shape ({count},) for points of shape {count, self.d} when "
                f"vectorized=True, but gave {_describe(returned)}"
            )
        self.values[start:stop] = values.reshape(count)
        finite = np.isfinite(self.values[start:stop])
        if np.count_nonzero(finite) < count:
            bad = start + finite.argmin()
            cause = f"returned {self.values[bad]} at x = {self.points[bad].tolist()}"
            self.nfev += int(finite.sum())
            for record in (self.points, self.values):
                record[start : self.nfev] = record[start:stop][finite]
            raise self._failure(cause)
        self.nfev = stop

    def _next_point(self) -> str:
        return f"x = {self.points[self.nfev].tolist()}"

    def _failure(self, cause: str) -> ObjectiveError:
        error = ObjectiveError(f"The objective {cause}.")
        error.evaluations = self.evaluations
        error.add_note("The evaluations already paid for are in this error's `evaluations`.")
        return error


def _as_numbers(value: object) -> Floats | None:
    """Return real numbers of any type as an array, and None for anything else, text included."""
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O":
            return np.array([item.__float__() for item in array.flat]).reshape(array.shape)
    except (AttributeError, OverflowError, TypeError, ValueError):
        return None
    return array if array.dtype.kind in "fiub" else None


def _describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return f"{value!r:.60}"
