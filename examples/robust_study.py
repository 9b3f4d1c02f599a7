"""Your own problem and your own optimiser, for `driftlab mmo run`."""

import numpy as np
from scipy.special import erf

import robust_mmo

# A tall, narrow bump at 0.3 and a lower, broad one at 0.7, under a disturbance of ±0.05.
CENTRES, HEIGHTS, WIDTHS = np.array([0.3, 0.7]), np.array([1.0, 0.7]), np.array([0.02, 0.1])
REACH = 0.05


def f(x):
    return (HEIGHTS * np.exp(-(((x - CENTRES) / WIDTHS) ** 2))).sum(axis=1)


def f_eff(x):
    low, high = np.maximum(x - REACH, 0), np.minimum(x + REACH, 1)
    area = erf((high - CENTRES) / WIDTHS) - erf((low - CENTRES) / WIDTHS)
    return (HEIGHTS * WIDTHS * np.sqrt(np.pi) / 2 * area / (high - low)).sum(axis=1)


bumps = robust_mmo.Problem(
    "bumps",
    f=f,
    f_eff=f_eff,
    bounds=[(0, 1)],
    disturbance=REACH,
    budget=2000,
    robust_optima=[[0.7]],
    niche_radius=0.05,
)


def sampling(objective, rng):
    """Average f over ten disturbances of each of many random designs, and return the best."""
    samples = min(10, objective.budget)
    designs = rng.uniform(*objective.bounds.T, (objective.budget // samples, objective.d))
    disturbed = objective.disturbance.apply(designs[:, None], rng.random((samples, objective.d)))
    means = objective(disturbed.reshape(-1, objective.d)).reshape(-1, samples).mean(axis=1)
    best = [means.argmax()]
    return robust_mmo.Modes(designs[best], means[best])
