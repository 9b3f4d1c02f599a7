"""Section 4: the regret of RLS-PD without an archive."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from math import comb, log
from typing import Literal

import markov
from markov import Expr, Result, minimum, sqrt, symbol
from proofs_check.decision import witness_of
from proofs_check.paper.claims import Claim, Outcome, Repair, listed, m, order, together
from proofs_check.paper.claims import set_up as definition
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
    W,
    alpha,
    beta,
    by_region,
    g,
    i,
    instance,
    j,
    n,
    new_i,
    new_j,
    radius,
    u,
    window,
    window_edge,
)
from proofs_check.paper.wandering import constant_chance, stays_away, window_order
from proofs_check.statement import following, mean, surely

SIZES = (64, 256)
SETTING = "A = B = 1/2"

best_reply = by_region((u < 0, n), (u > 0, 0), (u == 0, alpha * n))
r = g(beta * n, alpha * n) - g(i, best_reply)
"""The regret, since `replies_best` holds."""
replies_best = g(i, j) >= g(i, best_reply)
bilinear_r = by_region((u < 0, u * n * (alpha - 1)), (u >= 0, u * n * alpha))


def _printed_regret(sign: int) -> Expr:
    first = -alpha * beta * n**2 + alpha * n * i
    below = first - n * u + sign * ((alpha * n - n) ** 2 - u**2) / n**3
    return by_region(
        (u < 0, below), (u > 0, first + sign * ((alpha * n) ** 2 - u**2) / n**3), (u == 0, 0)
    )


relevant = mean(abs(new_i + new_j - i - j) == 1)
relevant_floor = (n / 2 - radius) / n
progress = by_region((Q1, i + j), (Q2, i - j), (Q3, -i - j), (Q4, j - i))
moves_on = by_region(
    (Q1, new_i + new_j), (Q2, new_i - new_j), (Q3, -new_i - new_j), (Q4, new_j - new_i)
)

least_share = minimum(alpha, 1 - alpha)
b, sigma, T, K, delta_0, bad, chance, C = map(
    symbol, ("b", "sigma", "T", "K", "delta_0", "bad", "chance", "C")
)
share = symbol("share")
good_total = T * n * share * ((1 - sigma) * b + 2 * sigma * n)
at_most_n_M = Repair("r ≤ n·M: the bounds hold with 1 in place of min(α, 1−α)", r <= n * M)


@cache
def _regret(size: int, horizon: Callable[[int], int] | None = None) -> Result:
    return markov.regret(instance(size, HALF), horizon and horizon(size))


def _two(size: int) -> int:
    return 2


def _phase(size: int) -> int:
    return size + size // 16


def _regret_order(relation: Literal["O", "Ω"], guess: str) -> Callable[[], Outcome]:
    """Check the regret per step in the first two steps, in one phase and in the long run."""
    horizons = ((_two, "2*", "T = 2"), (_phase, "17/16*n*", "T = 17n/16"), (None, "", "T → ∞"))
    return together(
        *(
            order(
                "E(R)" if horizon else "E(r)",
                relation,
                steps + guess,
                partial(_regret, horizon=horizon),
                SIZES,
                f"{SETTING}, {name}",
            )
            for horizon, steps, name in horizons
        )
    )


def _few_relevant_steps(size: int) -> Fraction:
    """Bound the probability of under n/48 relevant steps in n/16, each with chance 2/5 or more."""
    steps = size // 16
    ways = sum(comb(steps, k) * 2**k * 3 ** (steps - k) for k in range(-(-size // 48)))
    return Fraction(ways, 5**steps)


CHERNOFF_SIZES = (4800, 9600, 19200)


def _chernoff(printed: bool) -> Outcome:
    bounds = [_few_relevant_steps(size) for size in CHERNOFF_SIZES]
    rates = [-log(bound) / size for bound, size in zip(bounds, CHERNOFF_SIZES, strict=True)]
    evidence = (
        "if √n ≥ 10(A+B), 4.3-c bounds it by a binomial tail that falls: about "
        f"{listed(f'{float(x):.1e}' for x in bounds)} at n = {listed(CHERNOFF_SIZES)}"
    )
    if min(rates) < max(rates) / 2:
        return Outcome("unknown", evidence)
    if printed:
        return Outcome(
            "refuted", evidence, {"n": Fraction(CHERNOFF_SIZES[0]), "A": HALF, "B": HALF}
        )
    return Outcome("checked", evidence)


def _expected_regret_bound() -> Outcome:
    """With σ = 0 the event G is empty, and the bound is 2T·n²·min(α, 1−α)."""
    size, offset, horizon = 16, Fraction(7, 4), 2
    model = instance(size, offset)
    total = markov.regret(model, horizon, exact=True)
    bound = 2 * horizon * size**2 * (1 - model.parameters["alpha"])
    evidence = f"E(R) = {total.digits(5)} from a random start, against {bound}"
    if total.exact is None or total.exact <= bound:
        return Outcome("checked", evidence)
    values = {"A": offset, "B": offset, "T": Fraction(horizon), "sigma": Fraction(0)}
    return Outcome("refuted", evidence, witness_of(values, model))


CLAIMS = (
    Claim(
        "R-a",
        "The exact regret for i < βn, i > βn and i = βn",
        replies_best & (r == _printed_regret(+1)),
        repair=Repair(
            "The terms over n³ have the opposite sign", replies_best & (r == _printed_regret(-1))
        ),
    ),
    Claim(
        "R-b",
        "r is within 1/n of (i − βn)·n·(α − 1) for i < βn, and of (i − βn)·n·α for i ≥ βn",
        abs(r - bilinear_r) <= 1 / n,
        uses="R-a",
    ),
    Claim(
        "R-c",
        "r is within 1/n of the regret for BILINEAR",
        (j * u >= best_reply * u) & (abs(r - (alpha * n - best_reply) * u) <= 1 / n),
        uses="2.2",
    ),
    Claim(
        "4.3",
        "Under (W±), the expected regret of T iterations is Ω(T·n^1.5)",
        _regret_order("Ω", "n^1.5"),
        uses="R-b R-c",
    ),
    Claim("4.3-a", "The process is altered so that M ≤ (A+B)√n from time cn on", definition),
    Claim(
        "4.3-b",
        "A phase fails, by missing the event of Lemma 4.2, with probability at most 4/5",
        stays_away,
        uses="4.2",
        repair=constant_chance,
    ),
    Claim(
        "4.3-c",
        "For M ≤ (A+B)√n, a step is relevant with probability at least (n/2 − (A+B)√n)/n > 1/3",
        (relevant >= relevant_floor) & (3 * relevant_floor > 1),
        given=window_edge,
        where=radius >= M,
        uses="2.5 4.3-a",
        repair=Repair(
            "It holds if √n > 6(A+B)",
            (relevant >= relevant_floor) & (3 * relevant_floor > 1),
            given=(*window, sqrt(n) > 6 * (A + B)),
            where=radius >= M,
        ),
    ),
    Claim(
        "4.3-d",
        "Fewer than n/48 relevant steps in n/16 iterations have probability 1 − e^−Ω(n)",
        partial(_chernoff, printed=True),
        uses="4.3-c",
        repair=Repair("The probability is e^−Ω(n)", partial(_chernoff, printed=False)),
    ),
    Claim(
        "4.3-e",
        "Equation (6): without failure, (A+B)√n/2 ≤ M ≤ (A+B)√n throughout the window",
        definition,
        uses="4.3-a 4.3-b",
    ),
    Claim(
        "4.3-f",
        "No step changes both i and j, and under (6) a cycle has O(√n) relevant steps",
        surely(
            ((new_i == i) & (new_j == j))
            | (((new_i == i) | (new_j == j)) & (moves_on == progress + 1))
        ),
        where=~OPT,
        covers="the core: in each quadrant, every relevant step raises one of ±i ± j by 1",
        uses="2.3-r 4.3-e",
    ),
    Claim(
        "4.3-g",
        "Each cycle has Θ(√n) relevant steps with |i − βn| ≥ (A+B)√n/4, each of regret Ω(n^1.5)",
        (r >= least_share * n * abs(u) - 1 / n) & surely(abs(following(u) - u) <= 1),
        covers="the core: i moves by at most 1, and r ≥ min(α, 1−α)·n·|i − βn| − 1/n",
        uses="R-b 4.3-f",
    ),
    Claim(
        "4.3-h",
        "A phase has regret Ω(n^2.5)",
        order("E(R)", "Ω", "n^2.5", partial(_regret, horizon=_phase), SIZES, f"{SETTING}, c = 1"),
        uses="4.3-d 4.3-g",
    ),
    Claim("4.3-i", "With constant probability nothing fails", window_order, uses="4.3-b 4.3-d"),
    Claim(
        "4.6",
        "Under (W±) and for every T > 1, E(R) = O(T·n^1.5·log n)",
        _regret_order("O", "n^1.5*log(n)"),
        uses="R-b R-c",
        remark="The repair of 4.6-f removes the logarithm, so Theorem 4.3 is tight.",
    ),
    Claim(
        "4.6-a",
        "On G, R ≤ T·n·min(α, 1−α)·((1−σ)b + σ·max M)",
        r <= n * least_share * ((1 - sigma) * b + sigma * M),
        given=(*window_edge, sigma > 0, sigma <= 1),
        where=(b > M) & ~OPT & (relevant < 1),
        uses="R-b",
        remark="The witness stays where it is for T steps. Regret grows with max(α, 1−α).",
        repair=at_most_n_M,
    ),
    Claim(
        "4.6-b",
        "Off G, R ≤ T·n·min(α, 1−α)·max M ≤ 2T·n²·min(α, 1−α)",
        (r <= n * least_share * M) & (2 * n >= M),
        given=window_edge,
        where=relevant < 1,
        uses="R-b",
        remark="The witness stays where it is for T steps.",
        repair=at_most_n_M,
    ),
    Claim(
        "4.6-c",
        "E(R) is at most the mean of the bounds on G and off G",
        _expected_regret_bound,
        uses="4.6-a 4.6-b",
        repair=at_most_n_M,
    ),
    Claim(
        "4.6-d",
        "Lemma 4.5 applies with σ = n^−2, as 9n^(1−c) ≤ σ for c = 5 and n ≥ 5",
        9 * n**-4 <= n**-2,
        given=(n >= 5,),
        uses="4.5",
    ),
    Claim(
        "4.6-e",
        "With σ = n^−2 and P(not G) ≤ Kδ_0^T, the bound of 4.6-c is at most "
        "T·n·m·(b − b/n² + 2/n) + Kδ_0^T·2T·n²·m",
        ((1 - chance) * good_total + chance * 2 * T * n**2 * share).substitute({"sigma": n**-2})
        <= T * n * share * (b - b / n**2 + 2 / n) + bad * 2 * T * n**2 * share,
        given=(n >= 1, T >= 1, b > 0, share > 0, chance >= 0, chance <= 1, chance <= bad),
        uses="4.6-c 4.6-d",
    ),
    Claim(
        "4.6-f",
        "That bound is O(T·n^1.5·log n) for every T > 1: at most C times it, for some C",
        K * delta_0**T * 2 * T * n**2 * share <= C * T * n * sqrt(n) * markov.log(n),
        fails_on={"n": m**4, "T": 2, "K": 1, "delta_0": HALF, "share": HALF, "C": m / 16},
        uses="4.6-e",
        remark="For constant T the second term has order n².",
        repair=Repair(
            "r ≤ n·W + 1/n. With W2 and E(W_0²) = O(n), this gives E(R) = O(T·n^1.5)",
            r <= n * W + 1 / n,
        ),
    ),
)
