"""`auto` beside pynmmso with the same budget, on functions that cost next to nothing."""

from functools import partial
from typing import Any

from benchmarks.jobs import Job, Work
from benchmarks.robust import RUN, ours, pynmmso


def coupled(d: int, law: str, budget: int) -> Work:
    """Run on a function that is no sum, under a SciPy distribution."""
    import numpy as np
    from scipy import stats

    import robust_mmo

    def f(x: Any) -> Any:
        return np.cos(7 * x * np.roll(x, 1, axis=1) + x[:, :1]).sum(axis=1)

    disturbance = stats.norm(0, 0.03) if law == "normal" else stats.beta(2, 5, -0.03, 0.1)
    bounds = [(0, 1)] * d
    return lambda: robust_mmo.maximize(f, bounds, disturbance, budget, rng=5, vectorized=True)


def generate(d: int) -> Work:
    """Make a new problem, with the search for its maximum."""
    import itertools

    import robust_mmo

    seeds = itertools.count(900)
    return lambda: robust_mmo.problem(f"G{next(seeds)}", d)


def figure(d: int, budget: int) -> Work:
    """Draw a result and render it."""
    import io

    import driftlab

    found = ours("auto", "TP2", d, budget)()
    return lambda: driftlab.plot(found).savefig(io.BytesIO(), format="png")


def beside_pynmmso(name: str, prepare: Any, peer: str | None, d: int, budget: int) -> Job:
    """pynmmso is given at most 20,000 evaluations."""
    share = min(budget, 20_000)
    return Job(
        f"auto, {name}, d = {d}, budget {budget}",
        prepare,
        peer=partial(pynmmso, peer, d, share),
        peer_name="pynmmso",
        peer_scale=budget / share,
        speedup=1,
    )


CASES = [
    ("TP7", 1, 50_000),
    ("TP1", 2, 200),
    ("TP1", 2, 1000),
    ("TP1", 2, 10_000),
    ("TP10", 2, 20_000),
    ("TP10", 2, 200_000),
    ("TP4", 10, 5000),
    ("TP4", 10, 50_000),
    ("TP3", 20, 500_000),
    (None, 2, 10_000),
    *(("G900", d, 5000 * d) for d in (2, 3, 8)),
    ("G900", 3, 200),
]

JOBS = [
    *(
        beside_pynmmso(
            name or "a Python function",
            partial(ours, "auto", name, d, budget),
            # On a generated problem pynmmso gets a cheaper function, which flatters it.
            "TP2" if name == "G900" else name,
            d,
            budget,
        )
        for name, d, budget in CASES
    ),
    *(
        beside_pynmmso(f"{law} disturbance", partial(coupled, d, law, 5000 * d), "TP2", d, 5000 * d)
        for law in ("normal", "beta")
        for d in (2, 20)
    ),
    *(Job(f"a generated problem, d = {d}", partial(generate, d)) for d in (2, 5, 10)),
    *(
        Job(f"figure of a result, d = {d}, budget {budget}", partial(figure, d, budget))
        for d, budget in ((1, 200), (2, 10_000), (2, 100_000))
    ),
    Job("mmo run, auto on the 21 instances", command=f"{RUN} --algorithms auto --runs 1"),
]
