"""How far from OPT the walk must be followed, and a bound on what lies beyond.

The weighted distance W = (G·u + F·v)/n is continuous across the half-axes, and its drift is
exactly −W/2n in every state outside OPT.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from markov.quadrants.geometry import Quadrant


@dataclass(frozen=True)
class Cutoff:
    """The part of the half-axes on which W ≤ `radius`."""

    radius: float
    lengths: list[int]
    escape: float
    """A bound on the probability of arriving on a half-axis beyond, before OPT."""


def time_ceiling(n: int) -> float:
    """Return H with E(T; A) ≤ H·max(P(A), 1e-30) for every event A and every start.

    By multiplicative drift, P(T > 2n(ln(2n²) + x)) ≤ exp(−x), because 1/n ≤ W ≤ 2n outside OPT.
    """
    return 2 * n * (math.log(2 * n * n) + 72)


def negligible(n: int) -> float:
    """Return the probability to leave out, whose effect is about that of rounding at this n."""
    return 1e-19 * n


def noise(quadrants: Sequence[Quadrant]) -> float:
    """Return σ², the largest variance of W per 2n iterations near OPT."""
    return max(q.f * q.g * (q.f + q.g) / q.n**2 for q in quadrants)


def weighted_distance(quadrants: Sequence[Quadrant], i: float, j: float) -> float:
    """Return W, which is convex: the largest of its four linear pieces."""
    pieces = ((q, *q.distances(i, j)) for q in quadrants)  # type: ignore[type-var]
    return max((q.g * u + q.f * v) / q.n for q, u, v in pieces)


def axis_lengths(quadrants: Sequence[Quadrant], radius: float) -> list[int]:
    """Return the largest u to keep on each half-axis."""
    return [math.ceil(min(q.depth, radius * q.n / q.g)) for q in quadrants]


def choose_cutoff(quadrants: Sequence[Quadrant], distance: float, variance: float) -> Cutoff:
    """Return a cutoff for a start with E exp(λW) ≤ exp(λ·distance + λ²·variance/2).

    In 2n iterations exp(λW) grows, on average, by at most exp(λW)·(c − λW(1 − λ/2)), where
    c = λ²σ²·exp(λ)/2. Markov's inequality then bounds the chance of reaching the radius.
    """
    n = quadrants[0].n
    rate = np.geomspace(0.1 / math.sqrt(n), 1, 40)
    c = rate**2 * noise(quadrants) * np.exp(rate) / 2
    log_growth = np.log(c * time_ceiling(n) / (2 * n)) + c / (1 - rate / 2)
    log_start = rate * distance + rate**2 * variance / 2
    log_odds = np.logaddexp(log_start, log_growth) - math.log(negligible(n))
    radius = float((log_odds / rate).min()) + 1
    return Cutoff(radius, axis_lengths(quadrants, radius), negligible(n))
