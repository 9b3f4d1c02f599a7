"""A finite Markov chain, stored as the rates out of each state.

The probability of staying is never used to solve anything: 1 − p_ii would lose every small rate.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from flint import arb
from numpy.typing import NDArray

from driftlab_base import InputError
from markov.chains.conversions import as_numbers
from markov.chains.entries import Entries, FractionMatrix, read_entries
from markov.chains.runs import long_sums, runs
from markov.chains.vectors import (
    UNIT,
    Balls,
    Floats,
    Integers,
    Mask,
    Rationals,
    Values,
    Vector,
    arithmetic,
    scale,
)
from markov.models.game import refuse_mask_of_integers
from markov.numbers import to_fraction
from markov.result import float_above

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# More than all the rates of one state that are too small for a double can add up to.
UNDERFLOW = 2.0**-960


@dataclass(frozen=True, eq=False)
class Moves:
    """The positive probabilities of going to another state, row by row as in a CSR matrix."""

    bounds: Integers
    """The moves out of state s are at `bounds[s]:bounds[s + 1]`."""
    heads: Integers
    """Where each move goes."""
    mantissas: Floats
    exponents: Integers | None
    """The power of two that goes with each mantissa, unless all are zero."""
    errors: Floats
    """For each state, a bound on the relative error of its rates."""
    ratio_errors: Floats | None = None
    """The same up to a common factor of each state's rates, where that is known to be less."""

    @cached_property
    def tails(self) -> Integers:
        """Where each move comes from."""
        return np.repeat(np.arange(len(self.errors), dtype=self.heads.dtype), np.diff(self.bounds))

    @cached_property
    def doubles(self) -> Floats:
        """The rates as doubles, which may have underflowed."""
        return self.mantissas if self.exponents is None else scale(self.mantissas, self.exponents)

    def out_of(self, states: Integers) -> tuple[Integers, Integers]:
        """Return the places of the moves out of `states`, and the bounds of each one's run."""
        return runs(self.bounds[states], self.bounds[states + 1])


class Chain:
    """Any finite Markov chain in discrete time.

    Args:
        transitions: A SciPy sparse matrix, a NumPy array, rows of numbers or fractions, a mapping
            `{state: {next: p}}` or `{(state, next): p}`, or a NetworkX graph whose edges have a
            `probability` or a `weight`. A row of floats may miss 1 by rounding.
        initial: The states that the chain starts from by default.
        labels: Named sets of states, to use as targets.
        rewards: Named rewards, each with a number for every state, earned by each step from it.
        name: What to call the chain in results.

    >>> chain = Chain([["1/2", "1/2", 0], [0, 0, 1], [1, 0, 0]], labels={"goal": [2]})
    >>> chain, chain.transitions(0)
    (chain(3 states, 3 moves), {0: Fraction(1, 2), 1: Fraction(1, 2)})
    """

    moves: Moves
    dropped = arb(0)
    """A bound on the probability, in one step, of the moves that are left out as negligible."""
    names: Sequence[Hashable] | None = None
    """What the states are called, if not 0, 1, 2 and so on."""
    averaged_rewards: frozenset[str] = frozenset()
    """The rewards that were given for each transition, and are kept as each state's mean."""

    def __init__(
        self,
        transitions: Any,
        *,
        initial: Any = None,
        labels: Mapping[str, Any] | None = None,
        rewards: Mapping[str, Any] | None = None,
        name: str = "chain",
    ) -> None:
        self._entries: Entries = read_entries(transitions)
        self.name, self.names = name, self._entries.names
        self.moves = Moves(*self._entries.moves())
        self._entries.locate = None  # it holds the whole text of a file
        self.labels: dict[str, Mask] = {}
        self.labels = {key: self.mask(states) for key, states in (labels or {}).items()}
        self.rewards = {key: self._per_state(given, key) for key, given in (rewards or {}).items()}
        self.initial = np.flatnonzero(self.mask([] if initial is None else initial))

    def __repr__(self) -> str:
        return f"{self.name}({self.size:,} states, {len(self.moves.heads):,} moves)"

    @property
    def size(self) -> int:
        """The number of states."""
        return len(self.moves.errors)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a table with an entry for each state."""
        return (self.size,)

    def states(self, rows: Integers) -> tuple[Any, ...]:
        """Return what users call the states in these rows."""
        return tuple(rows.tolist() if self.names is None else map(self.names.__getitem__, rows))

    def state(self, row: int) -> Any:
        """Return what users call the state in one row."""
        return self.states(np.array([row]))[0]

    def has_state(self, state: Any) -> bool:
        """Return whether `state` names one state, and not for instance a list of them."""
        if self.names is None:
            return isinstance(state, int | np.integer) and 0 <= int(state) < self.size
        return isinstance(state, Hashable) and state in self._places

    def index(self, state: Any) -> int:
        """Return the row of a state."""
        if not self.has_state(state):
            known = f"; its states are 0 to {self.size - 1}" if self.names is None else ""
            raise InputError(f"The chain has no state {state!r}{known}.")
        return int(state) if self.names is None else self._places[state]

    def indices(self, states: Integers) -> Integers:
        """Return the row of each state that a `Start` lists."""
        return np.asarray(np.ravel_multi_index(tuple(states.T), self.shape))

    def mask_of_rows(self, rows: Integers) -> Mask:
        """Return a list of rows as a mask."""
        chosen = np.zeros(self.size, dtype=bool)
        chosen[rows] = True
        return chosen

    def mask(self, states: Any) -> Mask:
        """Return which states are in a set: a label, a condition, a state, a list or a mask."""
        if isinstance(states, str) and not self.has_state(states):
            from markov.chains.functions import named_set

            return named_set(self, states)
        if callable(states):
            return np.array([bool(states(state)) for state in self.states(np.arange(self.size))])
        if self.has_state(states) or not isinstance(states, Iterable):
            states = [states]
        listed = states if isinstance(states, np.ndarray) else list(states)
        if len(listed) and all(isinstance(item, bool | np.bool_) for item in listed[:2]):
            if len(listed) != self.size:
                raise InputError(f"A mask needs {self.size} entries, not {len(listed)}.")
            return np.array(listed, dtype=bool)
        refuse_mask_of_integers(listed, self.size)
        chosen = np.zeros(self.size, dtype=bool)
        if self.names is None and isinstance(listed, np.ndarray) and listed.dtype.kind in "iu":
            inside = (listed >= 0) & (listed < self.size)
            chosen[listed[inside]] = True
            listed = listed[~inside]
        if isinstance(listed, np.ndarray):
            listed = listed.tolist()
        chosen[[self.index(state) for state in listed]] = True
        return chosen

    def default_target(self) -> Mask | None:
        """Return the states of the label "target", or of the only label that could be one."""
        labels = [label for label in self.labels if label not in ("init", "deadlock")]
        return self.labels.get(labels[0] if len(labels) == 1 else "target")

    def values(self, function: Any, exact: bool = False, where: Mask | None = None) -> Vector:
        """Return a function of the state, which is taken to be zero outside `where`.

        It is a reward's name, an expression, a callable, a mapping, or a number for each state.
        """
        if isinstance(function, str) and function not in self.rewards:
            from markov.chains.functions import named_function

            return named_function(self, function, exact, where)
        given = self.rewards[function] if isinstance(function, str) else function
        values = arithmetic(exact).of(self._per_state(given, "The reward"))
        return values if where is None else values.only(where)

    @cached_property
    def rates(self) -> "csr_array":
        """The probabilities of going to another state, as doubles, with an empty diagonal."""
        from scipy.sparse import csr_array

        moves = self.moves
        return csr_array((moves.doubles, moves.heads, moves.bounds), shape=(self.size, self.size))

    @property
    def rate_error(self) -> float:
        """A bound on the relative error of each entry of `rates`, apart from `missing`."""
        return float(self.moves.errors.max())

    @property
    def missing(self) -> float:
        """A bound on the probability per step that `rates` lacks: dropped, or too small to hold."""
        lost = 0 if self.moves.exponents is None else UNDERFLOW
        return float_above(self.dropped + lost)

    @cached_property
    def exits(self) -> Floats:
        """The sum of each row of `rates`, rounded."""
        return np.asarray(self.rates @ np.ones(self.size))

    def probabilities(self, exact: bool = False, places: Integers | None = None) -> Vector:
        """Return the probability of each move, or of the moves at `places`."""
        key = slice(None) if places is None else places
        if exact:
            return self._exact_rates[key]
        moves = self.moves
        exponents = None if moves.exponents is None else moves.exponents[key]
        tails = (
            moves.tails if places is None else np.searchsorted(moves.bounds, places, "right") - 1
        )
        return Balls.near(moves.mantissas[key], moves.errors[tails], exponents)

    def stay(self, exact: bool = False) -> Vector:
        """Return the probability that a step changes nothing, with a small relative error."""
        if exact:
            return -self._exact_rates.sums(self.moves.bounds) + 1
        return self._stay

    def after_move(self, values: Values, states: Integers | None = None) -> Values:
        """Return Σ_t q(s, t)·values(t) over all moves, for each state s or for `states`."""
        return self.with_dropped(self.after_kept_move(values, states), values)

    def after_kept_move(self, values: Values, states: Integers | None = None) -> Values:
        """Like `after_move`, for a caller that accounts for the dropped moves itself."""
        places, bounds = (None, self.moves.bounds) if states is None else self.moves.out_of(states)
        heads = self.moves.heads if places is None else self.moves.heads[places]
        rates = cast(Values, self.probabilities(isinstance(values, Rationals), places))
        return (rates * values[heads]).sums(bounds)

    def inflow(self, weights: Values) -> Values:
        """Return Σ_s weights(s)·q(s, t) over all moves, for each state t."""
        states = np.flatnonzero(weights.support())
        places, bounds = self.moves.out_of(states)
        rates = cast(Values, self.probabilities(isinstance(weights, Rationals), places))
        flows = rates * weights[np.repeat(states, np.diff(bounds))]
        sums = flows.gathered(self.moves.heads[places], self.size)
        if self.dropped == 0:
            return sums
        return self.with_dropped(sums, weights.enclosed().magnitudes().total())

    def with_dropped(self, sums: Values, terms: Vector) -> Values:
        """Widen sums over moves by what the dropped ones could add, if each adds one of `terms`."""
        if self.dropped == 0:
            return sums
        largest = terms.enclosed().largest_size()
        return cast(Values, sums.enclosed().widened(largest * Balls.of_scalars([self.dropped])))

    def may_drop(self, sources: Mask, heads: Mask) -> bool:
        """Return whether a dropped move might lead from one of `sources` to one of `heads`."""
        return False

    def transitions(self, state: Any) -> dict[Any, Fraction]:
        """Return the exact probability of each state that can follow `state`, itself included."""
        index = self.index(state)
        run = slice(*self.moves.bounds[index : index + 2])
        rates = map(to_fraction, self._exact_rates.values[run])
        row = dict(zip(self.moves.heads[run].tolist(), rates, strict=True))
        row[index] = 1 - sum(row.values(), Fraction(0))
        return {self.state(head): rate for head, rate in sorted(row.items()) if rate}

    def matrix(self, exact: bool = False) -> "csr_array | FractionMatrix":
        """Return the transition matrix, with its diagonal."""
        from scipy.sparse import diags_array

        if not exact:
            return cast("csr_array", self.rates + diags_array(self._stay.floats()[0], format="csr"))
        matrix = FractionMatrix(self.size)
        stay = self.stay(exact=True)
        places = zip(self.moves.tails.tolist(), self.moves.heads.tolist(), strict=True)
        matrix.update(zip(places, map(to_fraction, self._exact_rates.values), strict=True))
        for row in np.flatnonzero(stay.support()).tolist():
            matrix[row, row] = cast(Fraction, stay.fraction(row))
        return matrix

    @cached_property
    def _exact_rates(self) -> Rationals:
        return self._entries.exact_rates()

    @cached_property
    def _stay(self) -> Balls:
        loops, lazy = self._entries.loops(), self._entries.is_lazy
        return loops.only(~lazy) + self._one_minus_exits().only(lazy)

    def _one_minus_exits(self) -> Balls:
        exits, rounding = long_sums(self.moves.doubles, self.moves.bounds)
        error = exits * (self.moves.errors + rounding) + UNIT * np.abs(1 - exits)
        return Balls.around(1 - exits, error * 1.001)

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {name: index for index, name in enumerate(self.names or ())}

    def _per_state(self, given: Any, name: str) -> NDArray[Any]:
        if callable(given):
            given = [given(state) for state in self.states(np.arange(self.size))]
        elif isinstance(given, Mapping):
            by_row = {self.index(state): value for state, value in given.items()}
            given = [by_row.get(index, 0) for index in range(self.size)]
        elif not isinstance(given, Iterable):
            return np.repeat(as_numbers([given]), self.size)
        values = as_numbers(given)
        if values.shape not in (self.shape, (self.size,)):
            raise InputError(
                f"{name} needs a number for each state, in the shape {self.shape}, "
                f"not {values.shape}."
            )
        return values.ravel()
