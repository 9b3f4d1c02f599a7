"""Algorithms 1 and 2 as the paper prints them: lists of bits, fractions, and a set as archive.

They draw NumPy's own SFC64 in the order that the kernels do, so runs can be compared one by one.
"""

from fractions import Fraction
from functools import cache

import numpy as np

from simulate.engine.mutations import events


def bilinear(n, a, b, star):
    """The payoff with αn = a and βn = b."""

    @cache
    def g(i, j):
        tie_break = Fraction(max((a - j) ** 2, 1) - max((b - i) ** 2, 1), n**3)
        return j * i - j * b - a * i + star * tie_break

    return g


def dominates(g, first, second):
    (i1, j1), (i2, j2) = first, second
    return g(i1, j2) >= g(i1, j1) >= g(i2, j1)


class Stream:
    def __init__(self, seed, run):
        self.generator = np.random.SFC64()
        state = self.generator.state
        words = np.random.Philox(seed).random_raw(4 * run + 3)[-3:]
        state["state"]["state"] = np.append(words, np.uint64(1))
        self.generator.state = state
        self.generator.random_raw(12)

    def word(self):
        return self.generator.random_raw()

    def below(self, bound):
        while True:
            high, low = divmod((self.word() >> 32) * bound, 2**32)
            if low >= 2**32 % bound:
                return high

    def bits(self, count):
        words = [self.word() for _ in range(count // 64 + 1)]
        return [words[k // 64] >> (8 * (k % 8) + k % 64 // 8) & 1 for k in range(count)]


def iterations(model, g, seed, run, longest=8):
    """Yield the parent, the offspring and whether it is accepted, for ever."""
    stream, n, table = Stream(seed, run), model.n, events(model.mutation, model.bits, longest)
    bits = tuple(stream.bits(2 * n))
    while True:
        event = 0
        if len(table.ends) > 1:
            draw = stream.word() >> 1
            event = next(k for k, end in enumerate(table.ends.tolist()) if draw < end)
        yield from [(bits, bits, True)] * (table.iterations[event] - 1)
        chosen = set()
        for top in range(2 * n - table.flips[event], 2 * n):
            position = stream.below(top + 1)
            chosen.add(top if position in chosen else position)
        offspring = tuple(bit ^ (k in chosen) for k, bit in enumerate(bits))
        accepted = dominates(g, counts(offspring), counts(bits))
        yield bits, offspring, accepted
        bits = offspring if accepted else bits


def counts(bits):
    return sum(bits[: len(bits) // 2]), sum(bits[len(bits) // 2 :])


def with_archive(model, g, seed, run, horizon, offered, starts_empty):
    """Return the size of the archive, and the regret that is charged, at each time."""
    grid = range(model.n + 1)
    worst = [min(g(i, j) for j in grid) for i in grid]
    archive, sizes, regrets = None, [], []
    steps = iterations(model, g, seed, run, longest=1)
    for _, (parent, offspring, accepted) in zip(range(horizon), steps, strict=False):
        if archive is None:
            archive = set() if starts_empty else {parent}
        sizes.append(len(archive))
        regrets.append(min(max(worst) - worst[counts(z)[0]] for z in archive or [parent]))
        if accepted or offered == "every":
            new = counts(offspring)
            if all(dominates(g, new, counts(z)) for z in archive):
                archive.add(offspring)
            archive = {z for z in archive if dominates(g, counts(z), new)}
    return sizes, regrets
