"""Games and algorithms of one's own. Each function maps n to a game or to a whole model.

Try: driftlab hitting-time --model examples/own_models.py:saddle --n 30,60,120
"""

from fractions import Fraction

import markov


def saddle(n):
    """A game whose saddle point, and so its target, is (n/3, n/2)."""
    return markov.Game(n, lambda i, j: (i - n // 3) * (j - n // 2) - abs(i - n // 3), name="saddle")


def two_peaks(n):
    """A fitness with a lower peak at the far end, which is a trap for one-bit flips."""
    return markov.Game(n, lambda i: max(2 * i - n, Fraction(n - 2 * i, 2)), name="two-peaks")


def heavy_tailed(n):
    """The fast (1+1) EA on Jump: it flips k ≤ n/2 bits with probability in proportion to k^−1.5."""
    weights = {k: k**-1.5 for k in range(1, n // 2 + 1)}
    total = sum(weights.values())
    mutation = markov.FlipCounts({k: weight / total for k, weight in weights.items()})
    return markov.Model(markov.Jump(n, 4), mutation, markov.elitist, name="heavy-tailed")


def careless(n):
    """RLS-PD, except that one time in n it also takes an offspring that does not dominate."""

    def rule(g, parent, offspring):
        return 1 if markov.pairwise_dominance(g, parent, offspring) else Fraction(1, n)

    return markov.Model(markov.BilinearStar(n), markov.OneBit(), rule, name="careless")
