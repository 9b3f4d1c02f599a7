"""NMMSO and RS-CMSA on the CEC2013 niching suite, through ioh, beside their published results.

Run `python -m benchmarks.robust_cec2013 [RUNS]`. It exits with 1 if a mean is off by over 0.05.
"""

import sys

import ioh
import numpy as np

import robust_mmo
from driftlab.output import text_table

ALLOWED_GAP = 0.05
EPSILONS = (1e-1, 1e-4)

# Niche radius, budget, then the peak ratios of NMMSO at both tolerances and of RS-CMSA at any.
# From github.com/mikeagn/CEC2013: NMMSO's table of 2015, and RS-CMSA's runs of GECCO 2017.
PUBLISHED = [
    (0.01, 5e4, 1, 1, 1),
    (0.01, 5e4, 1, 1, 1),
    (0.01, 5e4, 1, 1, 1),
    (0.01, 5e4, 1, 1, 1),
    (0.5, 5e4, 1, 1, 1),
    (0.5, 2e5, 0.998, 0.992, 0.999),
    (0.2, 2e5, 1, 1, 0.997),
    (0.5, 4e5, 0.954, 0.899, 0.871),
    (0.2, 4e5, 0.978, 0.978, 0.730),
    (0.01, 2e5, 1, 1, 1),
    (0.01, 2e5, 0.990, 0.990, 0.997),
    (0.01, 2e5, 0.995, 0.993, 0.948),
    (0.01, 2e5, 0.990, 0.983, 0.997),
    (0.01, 4e5, 0.770, 0.720, 0.810),
    (0.01, 4e5, 0.650, 0.632, 0.748),
    (0.01, 4e5, 0.660, 0.660, 0.667),
    (0.01, 4e5, 0.480, 0.468, 0.702),
    (0.01, 4e5, 0.650, 0.650, 0.667),
    (0.01, 4e5, 0.460, 0.450, 0.502),
    (0.01, 4e5, 0.180, 0.172, 0.482),
]
DIMENSIONS = (1, 1, 1, 2, 2, 2, 2, 3, 3, 2, 2, 2, 2, 3, 3, 5, 5, 10, 10, 20)


def cec2013(number: int) -> robust_mmo.Problem:
    """Return one of F1 to F20, as a problem without disturbance."""
    function = ioh.problem.CEC2013.create(1100 + number, 1, DIMENSIONS[number - 1])
    bounds = np.column_stack([function.bounds.lb, function.bounds.ub])
    if number == 5:
        bounds[1] = -1.1, 1.1  # ioh's box is wider than the competition's
    radius, budget, *_ = PUBLISHED[number - 1]

    def f(x: np.ndarray) -> np.ndarray:
        return np.array(function(x.tolist()) if len(x) else [])

    return robust_mmo.Problem(
        f"F{number}",
        f=f,
        f_eff=f,
        bounds=bounds,
        disturbance=0,
        budget=int(budget),
        robust_optima=[optimum.x for optimum in function.optima],
        niche_radius=radius,
    )


def peak_ratios(problem: robust_mmo.Problem, method: str, runs: int) -> np.ndarray:
    """Return the mean peak ratio at each of the tolerances."""
    ratios = []
    for seed in range(runs):
        found = robust_mmo.maximize(
            problem.function,
            problem.bounds,
            0,
            problem.budget,
            rng=seed,
            vectorized=True,
            method=method,
        )
        ratio = robust_mmo.score(problem, found.x, found.f_eff).peak_ratio
        ratios.append([ratio[epsilon] for epsilon in EPSILONS])
    return np.mean(ratios, axis=0)


def main(runs: int = 5) -> int:
    """Print each function's peak ratios, with the published ones in brackets."""
    ours, theirs = [], [(loose, tight, rs, rs) for _, _, loose, tight, rs in PUBLISHED]
    for number in range(1, len(PUBLISHED) + 1):
        problem = cec2013(number)
        ours.append(np.hstack([peak_ratios(problem, name, runs) for name in ("nmmso", "rs-cmsa")]))
        print(problem, ours[-1], file=sys.stderr)
    columns = [f"{name} {epsilon:g}" for name in ("NMMSO", "RS-CMSA") for epsilon in EPSILONS]
    labels = [*(f"F{number + 1}" for number in range(len(ours))), "mean"]
    means = np.mean(ours, axis=0), np.mean(theirs, axis=0)
    rows = [
        {"function": label}
        | {name: f"{a:.3f} ({b:.3f})" for name, a, b in zip(columns, own, other, strict=True)}
        for label, own, other in zip(labels, [*ours, means[0]], [*theirs, means[1]], strict=True)
    ]
    print(text_table(rows))
    return int(np.abs(means[0] - means[1]).max() > ALLOWED_GAP)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
