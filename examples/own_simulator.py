"""A throw-away simulator of RLS-PD on BILINEAR*, with a fault for `driftlab validate` to find.

python examples/own_simulator.py > examples/own_runs.csv
driftlab validate --n 10 --data examples/own_runs.csv
"""

import random
from fractions import Fraction

N = 10


def payoff(i: int, j: int) -> Fraction:
    half = N // 2
    tie_break = max((half - j) ** 2, 1) - max((half - i) ** 2, 1)
    return j * i - j * half - half * i + Fraction(tie_break, N**3)


def runtime(rng: random.Random) -> int:
    bits = [rng.randrange(2) for _ in range(2 * N)]
    i, j = sum(bits[:N]), sum(bits[N:])
    t = 1  # the fault: the paper numbers states from 1, and T counts iterations
    while (i, j) != (N // 2, N // 2):
        flipped = rng.randrange(2 * N)
        step = 1 - 2 * bits[flipped]
        new_i, new_j = (i + step, j) if flipped < N else (i, j + step)
        if payoff(new_i, j) >= payoff(new_i, new_j) >= payoff(i, new_j):
            bits[flipped], i, j = 1 - bits[flipped], new_i, new_j
        t += 1
    return t


if __name__ == "__main__":
    generator = random.Random(1)
    print("run,runtime")
    for run in range(1000):
        print(f"{run},{runtime(generator)}")
