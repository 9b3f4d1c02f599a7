"""Section 4: how RLS-PD leaves OPT again, and how far it strays."""

from fractions import Fraction
from functools import cache
from math import isqrt

import markov
from markov import Result, exp, log, sqrt, symbol
from proofs_check.decision import witness_of
from proofs_check.paper.claims import Claim, Outcome, Repair, cited, m, order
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

# Lemmas 4.4 and 4.5, with e^η = 1 + δ.
delta = 1 / (sqrt(n) - 1)
a = radius + ((1 + delta) ** 2 - 1) * (n / 2 + radius)
large = sqrt(n) >= 8 * (A + B)
moment = mean((1 + delta) ** (next_M - M))
rho = 1 - 1 / (8 * n)
ratio_bound = p_minus >= (1 + delta) ** 2 * p_plus
floor_bound = (p_minus >= QUARTER - (A + B) / sqrt(n)) & (
    QUARTER - (A + B) / sqrt(n) >= QUARTER / 2
)
any_a, any_b, c, count, T, share = map(symbol, ("a", "b", "c", "count", "T", "share"))
q = n ** (1 - c)
epsilon = q / (1 - 8 * q)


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
    return markov.staying_probability(instance(size, HALF), far, size, size + size // 16)


window_order = order(
    "probability", "Ω", "1", _window_probability, SIZES, "A = B = 1/2, c = 1, random start"
)
constant_chance = Repair(
    "The probability is at least a constant that depends on A and B", window_order
)


def _occupation_of_far_states() -> Outcome:
    """Compare the long-run share of M ≥ b with 9n^(1−c), which a bound Kδ^T needs it to be below."""
    sizes, exponent, shares = (100, 400), Fraction(3, 2), []
    for size in sizes:
        values = {"n": size, "A": HALF, "B": HALF}
        far = (a + 1 + exponent * sqrt(n) * log(n)).substitute(values) <= symbol("M")
        shares.append(markov.occupation(instance(size, HALF), far))
    holds = all(x.ball**2 * size < 81 for x, size in zip(shares, sizes, strict=True))
    evidence = (
        f"the long-run share of M ≥ b is below 9n^(1−c) at n = {', '.join(map(str, sizes))}, "
        f"with A = B = {HALF} and c = {exponent}"
    )
    return Outcome("checked", evidence) if holds else Outcome("unknown", "a share is too large")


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
    Claim(
        "4.4",
        "For M ≥ a, both 4.4-a and, for large n, 4.4-b hold",
        ratio_bound & floor_bound,
        given=(*window, large),
        where=a <= M,
        remark="Large n means √n ≥ 8(A+B). δ is read as 1/(√n − 1).",
    ),
    Claim(
        "4.4-a", "For M ≥ a, p⁻ ≥ (1+δ)²·p⁺", ratio_bound, given=window, where=a <= M, uses="2.5"
    ),
    Claim(
        "4.4-b",
        "For M ≥ a and large n, namely √n ≥ 8(A+B), p⁻ ≥ 1/4 − (A+B)/√n ≥ 1/8",
        floor_bound,
        given=(*window, large),
        where=a <= M,
        uses="2.5",
    ),
    Claim(
        "4.5",
        "For large n, M ≥ b in a share 9n^(1−c) of T iterations only with probability Kδ_0^T",
        _occupation_of_far_states,
        uses="4.4",
        remark="Hajek's K and δ_0 depend on n, so they are no constants in Theorem 4.6.",
    ),
    Claim(
        "4.5-n",
        "n ≥ 5 is large enough, in particular for p⁻ ≥ 1/8 where M ≥ a",
        p_minus >= QUARTER / 2,
        given=(*window_edge, n >= 5),
        where=a <= M,
        repair=Repair(
            "√n ≥ 8(A+B) is large enough",
            p_minus >= QUARTER / 2,
            given=(*window, large),
            where=a <= M,
        ),
    ),
    Claim("4.5-a", "M_0 is of exponential type, being at most 2n", 2 * n >= M),
    Claim(
        "4.5-b",
        "E(e^(η(M′ − M))) = 1 − p⁺(1 − e^η) − p⁻(1 − e^−η) = 1 + p⁺δ − p⁻(1 − 1/(1+δ))",
        (moment == 1 - p_plus * (1 - (1 + delta)) - p_minus * (1 - (1 + delta) ** -1))
        & (moment == 1 + p_plus * delta - p_minus * (1 - 1 / (1 + delta))),
    ),
    Claim(
        "4.5-c",
        "For M > a, that is at most 1 + p⁻δ/(1+δ)² − p⁻δ/(1+δ) = 1 − p⁻(δ/(1+δ))²",
        (moment <= 1 - p_minus * (delta / (1 + delta)) ** 2)
        & (delta / (1 + delta) ** 2 - delta / (1 + delta) == -((delta / (1 + delta)) ** 2)),
        given=window,
        where=a < M,
        uses="4.4-a 4.5-b",
    ),
    Claim(
        "4.5-d",
        "For M > a and large n, that is at most ρ = 1 − 1/(8n)",
        1 - p_minus * (delta / (1 + delta)) ** 2 <= rho,
        given=(*window, large),
        where=a < M,
        uses="4.5-c 4.5-d-reason",
    ),
    Claim(
        "4.5-d-reason",
        "The reason given for 4.5-d: p⁺ ≥ 1/8 for M > a and large n",
        p_plus >= QUARTER / 2,
        given=(*window_edge, large),
        where=a < M,
        fails_on={
            "n": 16 * m**2,
            "A": QUARTER,
            "B": QUARTER,
            "alpha": HALF + 1 / (16 * m),
            "beta": HALF + 1 / (16 * m),
            "i": 0,
            "j": 16 * m**2,
        },
        uses="4.4-b",
        transcription=True,
        repair=Repair("p⁻ ≥ 1/8", p_minus >= QUARTER / 2, given=(*window, large), where=a < M),
    ),
    Claim(
        "4.5-D1",
        "Hajek's (D1): E(e^(η(M′ − M))) ≤ ρ = 1 − 1/(8n) for M > a, if √n ≥ 8(A+B)",
        moment <= rho,
        given=(*window, large),
        where=a < M,
        uses="4.5-c 4.5-d",
    ),
    Claim(
        "4.5-e",
        "Hajek's (D2) holds with D = e^η, since M′ − a ≤ 1 if M ≤ a",
        surely(next_M - a <= 1),
        given=window,
        where=a >= M,
    ),
    Claim(
        "4.5-Hajek", "Hajek's occupation time bound", cited("Hajek 1982"), uses="4.5-a 4.5-D1 4.5-e"
    ),
    Claim(
        "4.5-f",
        "At most a share s of T iterations have M < b exactly when more than 1 − s have M ≥ b, "
        "which is (7)",
        (T - count <= T * share) == (count > T * (1 - share)),
        given=(T >= 2, count >= 0, count <= T, share > 0, share < 1),
        integers=(T, count),
        uses="4.5-Hajek",
        remark="The events differ at equality. Only the harmless direction is needed.",
        repair=Repair(
            "The second event implies the first, so (7) follows",
            T - count <= T * share,
            given=(count > T * (1 - share),),
        ),
    ),
    Claim(
        "4.5-g",
        "ρ_0 = 1 − D·e^(η(a − b))/(1 − ρ) = 1 − 8n(1+δ)^−(b − a − 1)",
        1 - (1 + delta) * (1 + delta) ** (any_a - any_b) / (1 - rho)
        == 1 - 8 * n * (1 + delta) ** -(any_b - any_a - 1),
        given=(n >= 2,),
    ),
    Claim(
        "4.5-h",
        "1/(1+δ) = 1 − δ/(1+δ) ≤ exp(−δ/(1+δ)) = exp(1/√n)",
        (1 / (1 + delta) == 1 - delta / (1 + delta))
        & (1 / (1 + delta) <= exp(-delta / (1 + delta)))
        & (exp(-delta / (1 + delta)) == exp(1 / sqrt(n))),
        given=(n >= 5,),
        integers=(n,),
        transcription=True,
        repair=Repair(
            "The last term is exp(−1/√n)",
            (1 / (1 + delta) == 1 - delta / (1 + delta))
            & (1 / (1 + delta) <= exp(-delta / (1 + delta)))
            & (exp(-delta / (1 + delta)) == exp(-1 / sqrt(n))),
            given=(n >= 2,),
        ),
    ),
    Claim(
        "4.5-i",
        "ρ_0 ≥ 1 − 8n^(1−c), or in logarithms (b − a − 1)·ln(1+δ) ≥ c·ln n",
        c * sqrt(n) * log(n) * log(1 + delta) >= c * log(n),
        given=(n >= 2, c > 0),
        uses="4.5-g 4.5-h",
    ),
    Claim(
        "4.5-j",
        "For any c > 0, ε = n^(1−c)/(1 − 8n^(1−c)) is positive and turns (7) into the lemma",
        (epsilon > 0) & (1 - (1 - 8 * q) * (1 - epsilon) == 9 * q),
        given=(n >= 5, c > 0, 8 * q != 1),
        integers=(n,),
        uses="4.5-f 4.5-i",
        repair=Repair(
            "That holds if 8n^(1−c) < 1. Otherwise 9n^(1−c) > 1, and the lemma is trivial",
            markov.where(
                8 * q < 1, (epsilon > 0) & (1 - (1 - 8 * q) * (1 - epsilon) == 9 * q), 9 * q > 1
            ),
            given=(n >= 5, c > 0),
        ),
    ),
)
