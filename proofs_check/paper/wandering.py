"""Section 4: how RLS-PD leaves OPT again."""

from fractions import Fraction
from functools import cache
from math import isqrt

import markov
from markov import Result, sqrt
from proofs_check.decision import witness_of
from proofs_check.paper.claims import Claim, Outcome, Repair, m, order
from proofs_check.paper.terms import (
    HALF,
    OPT,
    Q1,
    Q2,
    Q3,
    Q4,
    A,
    B,
    M,
    by_region,
    i,
    instance,
    j,
    n,
    next_M,
    p_minus,
    p_plus,
    radius,
    u,
    v,
    window,
    window_edge,
)
from proofs_check.statement import Point, drift, mean, surely

SIZES = (64, 256, 1024)
QUARTER = Fraction(1, 4)

# Theorem 4.1 follows X = b − M with b = (A+B)√n, so Δ = M − M′ and b − X = M.
step = M - next_M
inside = radius > M
variance_gain = mean(step**2 - 2 * step * M)
quadrant_drift = by_region((Q1, j - i), (Q2, i + j - n), (Q3, i - j), (Q4, n - i - j)) / (2 * n)
first_links = (mean(2 * step * M) <= 2 * M * (M + radius) / (2 * n)) & (
    2 * M * (M + radius) / (2 * n) == M * (M + radius) / n
)


def parameters(size: int, offset: Fraction) -> Point:
    """Return a witness that is one of the instances, started in OPT."""
    model = instance(size, offset)
    i, j = map(Fraction, model.problem.optimum)  # type: ignore[attr-defined]
    return witness_of({"i": i, "j": j, "A": offset, "B": offset}, model)


@cache
def _forgetting_time(size: int, offset: Fraction = HALF, start: str = "worst") -> Result:
    target = f"M >= {2 * offset * isqrt(size)}"
    return markov.hitting_time(instance(size, offset), start=start, target=target)


forgetting_order = order("E(T)", "O", "n", _forgetting_time, SIZES, "A = B = 1/2, worst start")


def _explicit_forgetting_bound() -> Outcome:
    offset, sizes = Fraction(3, 2), (100, 400)
    bounds = [4 * (2 * offset) ** 2 * size for size in sizes]
    times = [_forgetting_time(size, offset, "opt") for size in sizes]
    evidence = ", and ".join(
        f"E(T) = {time.digits(4)} against {bound} at n = {size}"
        for time, bound, size in zip(times, bounds, sizes, strict=True)
    )
    if all(time.ball > int(bound) for time, bound in zip(times, bounds, strict=True)):
        return Outcome("refuted", evidence, parameters(sizes[-1], offset))
    return Outcome("checked", evidence)


@cache
def stays_away() -> Outcome:
    """Test Lemma 4.2 for every c at once: from OPT, P(M_t ≥ r) ≤ π(M ≥ r)/π(OPT) at any time t."""
    size, offset = 400, Fraction(3)
    model, far = instance(size, offset), f"M >= {offset * isqrt(size)}"
    shares = [markov.occupation(model, where, start="opt") for where in (far, "M = 0")]
    bound = (shares[0].ball / shares[1].ball).upper()
    evidence = (
        f"in the long run {far} has share {shares[0].digits(3)} and OPT {shares[1].digits(3)}; "
        "from OPT their ratio bounds the probability, whatever c is"
    )
    if 5 * bound < 1:
        return Outcome("refuted", evidence, parameters(size, offset))
    return Outcome("unknown", evidence)


@cache
def _window_probability(size: int) -> Result:
    far = f"M >= {isqrt(size) // 2}"
    return markov.staying_probability(instance(size, HALF), far, size, size + size // 16, "opt")


window_order = order(
    "probability", "Ω", "1", _window_probability, SIZES, "A = B = 1/2, c = 1, from OPT"
)
constant_chance = Repair(
    "The probability is at least a constant that depends on A and B", window_order
)


CLAIMS = (
    Claim(
        "4.1",
        "Under (W±), M reaches (A+B)√n after O(n) iterations, from every start",
        forgetting_order,
        uses="2.8",
        remark="The printed proof works only for A + B < 0.35. Beyond, the constant grows fast.",
    ),
    Claim(
        "4.1-a",
        "A start with M > b is in the target already",
        ~inside,
        given=window_edge,
        where=radius < M,
        remark="The paper counts from 1, so it has T = 1 where driftlab has T = 0.",
    ),
    Claim(
        "4.1-b",
        "|M − M′| = 1, and 0 ≤ X ≤ b until T",
        surely((abs(step) == 1) & (next_M <= radius)),
        given=window_edge,
        where=inside,
        remark="A rejected offspring leaves M as it is.",
        repair=Repair(
            "|M − M′| ≤ 1, and −1 < X ≤ b, which is (A2) with a = −1",
            surely((abs(step) <= 1) & (next_M < radius + 1)),
            given=window,
            where=inside,
        ),
    ),
    Claim(
        "4.1-c",
        "E(Δ²) = p⁺ + p⁻, with its value in each quadrant and in OPT",
        (mean(step**2) == p_plus + p_minus)
        & (
            2 * n * mean(step**2)
            == by_region(
                (Q1, 2 * n - i - j), (Q2, n - i + j), (Q3, i + j), (Q4, n + i - j), (OPT, 2 * n)
            )
        ),
        uses="2.5",
    ),
    Claim(
        "4.1-d",
        "Equation (4): before T, E(Δ²) ≥ 1/2 − (A+B)/√n",
        mean(step**2) >= HALF - (A + B) / sqrt(n),
        given=window,
        where=inside,
        uses="4.1-c",
    ),
    Claim(
        "4.1-e",
        "E(Δ) = p⁻ − p⁺, with its value inside each quadrant, and 1 in OPT",
        (drift(M) == p_minus - p_plus) & (drift(M) == markov.where(OPT, 1, quadrant_drift)),
        where=OPT | ((u != 0) & (v != 0)),
        uses="2.5",
        transcription=True,
        repair=Repair(
            "It is −1 in OPT, and the other values hold on the quadrants' edges too",
            (drift(M) == p_minus - p_plus) & (drift(M) == markov.where(OPT, -1, quadrant_drift)),
        ),
    ),
    Claim(
        "4.1-f",
        "M has drift at most (M + (A+B)√n)/(2n)",
        drift(M) <= (M + radius) / (2 * n),
        given=window,
        uses="4.1-e",
    ),
    Claim(
        "4.1-g",
        "Equation (5): E(2Δ(b − X)) ≤ M(M + b)/n ≤ (b − 1)/n ≤ (A+B)/√n",
        first_links
        & (M * (M + radius) / n <= (radius - 1) / n)
        & ((radius - 1) / n <= (A + B) / sqrt(n)),
        given=window_edge,
        where=inside,
        uses="4.1-f",
        remark="The third link drops the factor M + b, which is of order √n.",
        repair=Repair(
            "E(2Δ(b − X)) ≤ M(M + b)/n ≤ 2(A+B)², a constant and not o(1)",
            first_links & (M * (M + radius) / n <= 2 * (A + B) ** 2),
            given=window,
            where=inside,
        ),
    ),
    Claim(
        "4.1-h",
        "Before T, E(Δ² − 2Δ(b − X)) ≥ 1/2 − 2(A+B)/√n",
        variance_gain >= HALF - 2 * (A + B) / sqrt(n),
        given=window_edge,
        where=inside,
        uses="4.1-d 4.1-g",
        repair=Repair(
            "It is at least 1/2 − (A+B)/√n − 2(A+B)²",
            variance_gain >= HALF - (A + B) / sqrt(n) - 2 * (A + B) ** 2,
            given=window,
            where=inside,
        ),
    ),
    Claim(
        "4.1-i",
        "For large n, (A1) holds with δ = 1/4",
        variance_gain >= QUARTER,
        given=window_edge,
        where=inside,
        fails_on={
            "n": 4 * m**2,
            "A": HALF,
            "B": HALF,
            "alpha": HALF + 1 / (4 * m),
            "beta": HALF - 1 / (4 * m),
            "i": 2 * m**2 - 3 * m + 1,
            "j": 2 * m**2 + m,
        },
        uses="4.1-h",
        repair=Repair(
            "It holds if 2(A+B)² + (A+B)/√n ≤ 1/4, and so for large n if A + B < 1/√8",
            variance_gain >= QUARTER,
            given=(*window, 2 * (A + B) ** 2 + (A + B) / sqrt(n) <= QUARTER),
            where=inside,
        ),
    ),
    Claim(
        "4.1-j",
        "E(T) ≤ b²/δ = 4(A+B)²n",
        _explicit_forgetting_bound,
        uses="2.8 4.1-b 4.1-i",
        repair=Repair("E(T) = O(n), with a constant that grows faster in A + B", forgetting_order),
    ),
    Claim(
        "4.2",
        "If A + B ≥ 1, then for some c, M ≥ (A+B)√n/2 throughout [cn, cn + n/16] with "
        "probability at least 1/5, from every start",
        stays_away,
        uses="4.1 2.10",
        remark="No n is large enough: by W2 and Markov's inequality the probability from OPT is "
        "at most 64/(A+B)² once √n ≥ 4(A+B).",
        repair=constant_chance,
    ),
)
