"""P-values that hold at every sample size. None of them appeals to a normal limit.

Counts get exact binomial tests. Means get e-values: a non-negative E with expectation at most 1 if
the model is right, so that P(1/E ≤ α) ≤ α by Markov's inequality. An average of e-values is one
too, which spares the choice of a tuning parameter. This is known as testing by betting.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

Floats = NDArray[np.float64]

# A p-value may be rounded up, but never underflow to zero.
LEAST = 1e-300
STAKES = 0.99 / 2.0 ** np.arange(16)
TILTS = 4 / 2.0 ** np.arange(16)


def binomial_p_values(
    fewest: ArrayLike, most: ArrayLike, trials: ArrayLike, chance: ArrayLike, error: float = 0.0
) -> Floats:
    """Test counts, each known to lie between `fewest` and `most`, against `chance` ± `error`.

    >>> binomial_p_values([0, 5, 0], [0, 5, 5], 10, 0.5).round(4)
    array([0.002, 1.   , 1.   ])
    """
    low, high = (np.clip(np.add(chance, sign * error), 0, 1) for sign in (-1, 1))

    def at_least(count: Any, chance: Floats) -> Any:
        tail = special.betainc(np.maximum(count, 1), np.subtract(trials, count) + 1, chance)
        return np.where(np.greater(count, 0), tail, 1)

    too_many, too_few = at_least(fewest, high), at_least(np.subtract(trials, most), 1 - low)
    return np.asarray(np.minimum(1, 2 * np.minimum(too_many, too_few)))


def smallest_of(p_values: ArrayLike) -> float:
    """Return one p-value for several tests, however they depend on each other (Bonferroni)."""
    return min(1.0, max(LEAST, float(np.min(p_values)) * np.size(p_values)))


def bounded_mean_p_value(values: Floats, bound: float, mean: float, error: float) -> float:
    """Test the mean of values that lie between 0 and `bound` against `mean` ± `error`."""
    gaps = np.maximum(bound - values, 0)
    return _p_value([_excess(values, mean + error), _excess(gaps, bound - mean + error)])


def runtime_mean_p_value(
    times: Floats, mean: float, error: float, variance: float, *, is_complete: bool
) -> float:
    """Test the mean of runtimes. Unless the sample `is_complete`, they are only lower bounds."""
    too_small = -math.inf
    if is_complete and mean - error > 0:
        # Bennett's bound: as μ − T ≤ μ, ln E exp(λ(μ − T)/μ) ≤ (σ/μ)²(e^λ − 1 − λ).
        shortfall = (mean - error - times.mean()) / (mean + error)
        spread = variance / (mean - error) / (mean - error)
        too_small = _average(len(times) * (TILTS * shortfall - spread * (np.expm1(TILTS) - TILTS)))
    return _p_value([_excess(times, mean + error), too_small])


def _excess(values: Floats, mean: float) -> float:
    """Return the logarithm of an e-value against non-negative values having at most this mean."""
    if mean <= 0:
        return math.inf if values.any() else 0.0
    distinct, counts = np.unique(values, return_counts=True)
    return _average([np.sum(counts * np.log1p(stake * (distinct / mean - 1))) for stake in STAKES])


def _average(logarithms: Sequence[float] | Floats) -> float:
    return float(np.logaddexp.reduce(logarithms)) - math.log(len(logarithms))


def _p_value(logarithms: Sequence[float]) -> float:
    return max(LEAST, math.exp(-max(0.0, _average(logarithms))))
