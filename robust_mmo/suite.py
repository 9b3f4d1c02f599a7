"""The 13 test problems of Alyahya, Doherty, Akman and Fieldsend (GECCO 2018 Companion)."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np

from driftlab_base import InputError
from robust_mmo.checks import MAX_DIMENSION, Floats, whole
from robust_mmo.disturbance import Disturbance
from robust_mmo.effective import EffectiveFitness, global_maxima, highest
from robust_mmo.formulas import Curve, Form, Formula, formula
from robust_mmo.problems import PointSet, Problem, Vectorised

Box = list[tuple[float, float]]

FLIP, NEIGHBOURS = "Local-Global-Flip", "Neighbourhood Optima"
PAPER_DIMENSIONS, GENERATED_DIMENSIONS = (2, 5, 10), (2, 3, 5, 8)


@dataclass(frozen=True)
class Definition:
    """One row of the paper's Table 1."""

    function: Formula
    bounds: Box
    disturbance: Box
    budget: int
    niche_radius: float
    category: str


def _scalable(d: int) -> dict[str, Definition]:
    def define(
        curve: Curve, scale: float, low: float, high: float, reach: float, radius: float, kind: str
    ) -> Definition:
        function = formula(Form.SUM, [curve] * d, scale)
        box = [(-reach, reach)] * d
        return Definition(function, [(low, high)] * d, box, 5000 * d, math.sqrt(radius * d), kind)

    return {
        "TP1": define(Curve.TP1, 1, -2, 2, 0.2, 0.01, FLIP),
        "TP2": define(Curve.TP2, 1, 0, 10, 1, 0.01, NEIGHBOURS),
        "TP3": define(Curve.TP3, 1 / d, 0, 1, 0.05, 0.01, FLIP),
        "TP4": define(Curve.TP4, 1 / d, 0, 1, 0.06, 0.005, "Max-Min-Flip"),
    }


_trap, _equal, _uneven = (
    formula(Form.SUM, [curve]) for curve in (Curve.TRAP, Curve.EQUAL_MAXIMA, Curve.UNEVEN_MAXIMA)
)
_himmelblau, _camel = formula(Form.HIMMELBLAU, []), formula(Form.CAMEL, [])
_shubert = formula(Form.PRODUCT, [Curve.SHUBERT] * 2, -1)
_vincent = formula(Form.SUM, [Curve.VINCENT] * 2, 1 / 2)
_rastrigin = formula(Form.SUM, [Curve.RASTRIGIN_3, Curve.RASTRIGIN_4])

FIXED = {
    "TP5": Definition(_trap, [(0, 30)], [(-3, 3)], 50_000, 0.01, FLIP),
    "TP6": Definition(_equal, [(0, 1)], [(0, 0.1)], 50_000, 0.01, NEIGHBOURS),
    "TP7": Definition(_uneven, [(0, 1)], [(0, 0.05)], 50_000, 0.01, NEIGHBOURS),
    "TP8": Definition(_himmelblau, [(-6, 6)] * 2, [(-2.4, 0)] * 2, 50_000, 0.01, NEIGHBOURS),
    "TP9": Definition(
        _camel, [(-1.9, 1.9), (-1.1, 1.1)], [(0, 1.14), (0, 0.66)], 50_000, 0.5, NEIGHBOURS
    ),
    "TP10": Definition(
        _shubert, [(-10, 10)] * 2, [(-2, 0)] * 2, 200_000, 0.5, f"{NEIGHBOURS}, {FLIP}"
    ),
    "TP11": Definition(_vincent, [(0.25, 10)] * 2, [(0, 0.975)] * 2, 200_000, 0.01, NEIGHBOURS),
    "TP12": Definition(_rastrigin, [(0, 1)] * 2, [(-0.1, 0)] * 2, 200_000, 0.1, NEIGHBOURS),
    "TP13": Definition(
        _rastrigin, [(0, 1)] * 2, [(-0.05, 0.05)] * 2, 200_000, 0.1, "Identical Optima"
    ),
}
SCALABLE = tuple(_scalable(1))
NAMES = (*SCALABLE, *FIXED)


def problem(name: str, d: int | None = None) -> Problem:
    """Return one of TP1 to TP13. TP1 to TP4 exist in any dimension `d`, by default 2.

    So do the generated problems: `G7` is the one with seed 7.

    >>> problem("TP4", d=5)
    Problem('TP4', d=5, budget=25000, robust optima: 32, maximum: 0.417323)
    """
    key = _key(name)
    if key not in NAMES:
        from robust_mmo.generated import generated

        return generated(int(key[1:]), 2 if d is None else d)
    if key in SCALABLE:
        definition = _scalable(2 if d is None else whole(d, "d", most=MAX_DIMENSION))[key]
    elif d in (None, len(FIXED[key].bounds)):
        definition = FIXED[key]
    else:
        raise InputError(f"{key} exists at d = {len(FIXED[key].bounds)} only, not at d = {d}.")
    disturbance = Disturbance.parse(definition.disturbance, definition.bounds)
    repeats = len(definition.bounds) if key in SCALABLE else 1
    return Problem(
        key,
        f=cast(Vectorised, definition.function),
        f_eff=EffectiveFitness(definition.function, disturbance),
        bounds=definition.bounds,
        disturbance=disturbance,
        budget=definition.budget,
        robust_optima=PointSet(*_optima(key, robust=True) * repeats),
        niche_radius=definition.niche_radius,
        optima=PointSet(*_optima(key, robust=False) * repeats),
        category=definition.category,
    )


class Instances(tuple[Problem, ...]):
    """Several problems. `driftlab.plot` draws their landscapes together."""

    __slots__ = ()


def instances(
    problems: Iterable[str | Problem] | None = None, dims: Iterable[int] | None = None
) -> Instances:
    """Return the named problems in the dimensions `dims`. By default, the paper's 21 instances.

    `dims` applies to TP1 to TP4, and to the generated problems `G0`, `G1` and so on, whose number
    is their seed. Any other problem that is named comes in its own dimension.

    >>> [(own.name, own.d) for own in instances(["TP1", "TP6"], dims=[2, 5])]
    [('TP1', 2), ('TP1', 5), ('TP6', 1)]
    """
    sizes = None if dims is None else [whole(d, "d", most=MAX_DIMENSION) for d in dims]
    if problems is None:
        problems = [
            name
            for name in NAMES
            if name in SCALABLE or not sizes or len(FIXED[name].bounds) in sizes
        ]
    elif isinstance(problems, str | Problem):
        problems = [problems]
    chosen: list[Problem] = []
    for entry in dict.fromkeys(own if isinstance(own, Problem) else _key(own) for own in problems):
        if isinstance(entry, Problem):
            chosen.append(entry)
        elif entry in FIXED:
            chosen.append(problem(entry))
        else:
            default = PAPER_DIMENSIONS if entry in SCALABLE else GENERATED_DIMENSIONS
            chosen += [problem(entry, d) for d in dict.fromkeys(sizes or default)]
    if not chosen:
        raise InputError("Choose at least one problem.")
    keys = [(own.name, own.d) for own in chosen]
    for name, d in keys:
        if keys.count((name, d)) > 1:
            raise InputError(f"Two problems are called {name} and have d = {d}: rename one.")
    return Instances(chosen)


def is_published(candidate: Problem) -> bool:
    """Return whether this is a problem of the paper, and not just one with such a name."""
    definition = (FIXED | _scalable(candidate.d)).get(candidate.name)
    return (
        definition is not None
        and isinstance(candidate.function, Formula)
        and (candidate.budget, candidate.niche_radius)
        == (definition.budget, definition.niche_radius)
        and np.array_equal(candidate.bounds, definition.bounds)
        and np.array_equal(candidate.disturbance.box, definition.disturbance)
    )


def _key(name: object) -> str:
    key = str(name).strip().upper()
    if seed := re.fullmatch(r"G([0-9]{1,18})", key):
        return f"G{int(seed[1])}"
    if key not in NAMES:
        raise InputError(
            f"There is no problem {name!r}: choose from TP1 to TP13, or G and a seed, as in G7."
        )
    return key


@cache
def _optima(name: str, robust: bool) -> list[Floats]:
    """Return the factors of the set of global maxima: for a scalable problem, at d = 1."""
    definition = (FIXED | _scalable(1))[name]
    function = definition.function
    disturbance = Disturbance.parse(definition.disturbance if robust else 0, definition.bounds)
    landscape, bounds = EffectiveFitness(function, disturbance), disturbance.bounds

    def extremes(k: int, sign: int) -> Floats:
        return global_maxima(lambda t: sign * landscape.factor(k, t[:, 0]), bounds[k : k + 1])

    if function.form == Form.SUM:
        return [extremes(k, +1) for k in range(len(bounds))]
    if function.form == Form.PRODUCT:
        # A product is greatest where each factor is at its greatest or its least.
        both = (np.vstack([extremes(k, +1), extremes(k, -1)]) for k in range(len(bounds)))
        candidates = PointSet(*(np.sort(factor, axis=0) for factor in both)).listed()
        values = landscape(candidates)
        return [highest(candidates, values, np.ptp(values))]
    return [global_maxima(landscape, bounds)]
