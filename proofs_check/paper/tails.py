"""Section 4: how seldom RLS-PD strays far from OPT."""

from fractions import Fraction

import markov
from markov import exp, log, sqrt, symbol
from proofs_check.paper.claims import Claim, Outcome, Repair, cited, listed, m
from proofs_check.paper.terms import (
    HALF,
    A,
    B,
    M,
    instance,
    n,
    next_M,
    p_minus,
    p_plus,
    radius,
    window,
    window_edge,
)
from proofs_check.statement import mean, surely

QUARTER = Fraction(1, 4)

# Throughout, e^η = 1 + δ.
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


def _occupation_of_far_states() -> Outcome:
    """A bound Kδ^T needs the long-run share of M ≥ b to be below 9n^(1−c)."""
    sizes, exponent, shares = (144, 196), 2, []
    for size in sizes:
        values = {"n": Fraction(size), "A": HALF, "B": HALF}
        far = (a + 1 + exponent * sqrt(n) * log(n)).substitute(values) <= symbol("M")
        shares.append(markov.occupation(instance(size, HALF), far))
    holds = all(x.ball * size ** (exponent - 1) < 9 for x, size in zip(shares, sizes, strict=True))
    evidence = (
        f"the long-run share of M ≥ b is {listed(x.digits(2) for x in shares)}, below 9n^(1−c), "
        f"at n = {listed(sizes)}, "
        f"with A = B = {HALF} and c = {exponent}"
    )
    return Outcome("checked", evidence) if holds else Outcome("unknown", "a share is too large")


CLAIMS = (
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
