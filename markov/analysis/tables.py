"""Q^t·v or its sums from every state, by whichever method is cheapest at each t."""

from functools import cached_property

import numpy as np

from driftlab_base import Progress
from markov.analysis.backward import ExactSteps, Powers, PowerSteps, Sweep
from markov.analysis.geometric import Geometric
from markov.analysis.step import CHEAP_WORK, MAX_WORK, refuse_work
from markov.chains import graph
from markov.chains.chain import Chain
from markov.chains.vectors import Mask, Rationals, Vector

EXACT, SWEEP, GEOMETRIC = "exact stepping", "backward stepping", "stepping, then geometric decay"

# Fewer steps than this rarely show a geometric decay, and would not repay its solves.
LEAST_SETTLING = 2**12
# Rounding costs stepping about one digit in 10^15 for each step.
MAX_STEPS = 10**9


class Tables:
    """The expected `values` after t steps among the `live` states, or with `summed` up to then.

    The values must not be negative. Outside `live`, they and the results are zero.
    """

    def __init__(
        self, chain: Chain, live: Mask, values: Vector, summed: bool, progress: Progress
    ) -> None:
        self._chain, self._summed, self._progress = chain, summed, progress
        used = live & values.support()
        if chain.dropped == 0 or not used.any():
            live = live & graph.reaching(chain, used, ~live)
        self._live, self._rows, self._values = live, np.flatnonzero(live), values[live]
        self._powers: PowerSteps | None = None
        self.method = "graph search"
        """How the last table was found."""

    def at(self, steps: int) -> Vector:
        """Return the table after so many steps, or refuse if that takes too long."""
        table = self.within(steps, MAX_WORK)
        return refuse_work(steps) if table is None else table

    def within(self, steps: int, budget: float) -> Vector | None:
        """Return the table, unless that takes more work than `budget`."""
        if not len(self._rows):
            return self._placed(self._values, self.method)
        if isinstance(self._values, Rationals):
            return self._placed(self._exact.at(steps), EXACT)
        each = self._sweep.entries
        sweeping = steps * each if steps <= MAX_STEPS else np.inf
        if sweeping > CHEAP_WORK and not self._has_powers(steps):
            allowed = int(min(sweeping, Powers.work(len(self._rows), steps), budget) / each / 2)
            tail = self._geometric if allowed >= LEAST_SETTLING else vars(self).get("_geometric")
            if tail and tail.settle(min(allowed, MAX_STEPS)):
                return self._placed(tail.at(steps), GEOMETRIC)
        if sweeping > CHEAP_WORK and (table := self.by_powers(steps, min(sweeping, budget))):
            return table
        return self._placed(self._sweep.at(steps), SWEEP) if sweeping <= budget else None

    def by_powers(self, steps: int, budget: float) -> Vector | None:
        """Return the table in ball arithmetic, which never underflows, if `budget` allows it."""
        if self._powers is None or not self._has_powers(steps):
            if not len(self._rows) or Powers.work(len(self._rows), steps) > budget:
                return None
            # A search comes back with later times, so there are bits to spare.
            powers = Powers(self._chain, self._live, (steps + 2) ** 2 << 32, self._progress)
            self._powers = PowerSteps(powers, self._values, self._summed)
        return self._placed(self._powers.at(steps), Powers.METHOD)

    def _has_powers(self, steps: int) -> bool:
        return self._powers is not None and steps <= self._powers.powers.most

    def _placed(self, values: Vector, method: str) -> Vector:
        self.method = method
        return values.placed(self._rows, self._chain.size)

    @cached_property
    def _exact(self) -> ExactSteps:
        assert isinstance(self._values, Rationals)
        return ExactSteps(self._chain, self._live, self._values, self._summed, self._progress)

    @cached_property
    def _sweep(self) -> Sweep:
        values = self._values.enclosed()
        return Sweep(self._chain, self._live, values, self._summed, self._progress)

    @cached_property
    def _geometric(self) -> Geometric | None:
        if not graph.reaching(self._chain, ~self._live).all():
            return None
        return Geometric(self._chain, self._live, self._sweep, self._summed, self._progress)
