"""Distributions, occupation, regret, curves and drift, beside a loop of SciPy's sparse products."""

from typing import Any

import markov
from benchmarks.jobs import Job, Prepare
from benchmarks.models import ask, star

# The loop takes the same time for every step, so it runs only this many.
PEER_STEPS = 200


def scipy_loop(build: Any) -> Prepare:
    """The bare products: neither building the matrix nor reading the answers is timed."""

    def prepare():
        import numpy as np

        matrix = markov.transition_matrix(build()).T.tocsr()

        def work():
            law = np.full(matrix.shape[0], 1 / matrix.shape[0])
            for _ in range(PEER_STEPS):
                law = matrix @ law

        return work

    return prepare


def stepping(name: str, job: Prepare, build: Any, steps: int, speedup: float | None = None) -> Job:
    return Job(
        name,
        job,
        peer=scipy_loop(build),
        peer_name="SciPy products",
        peer_scale=steps / PEER_STEPS,
        speedup=speedup,
    )


def the_four(n: int, alpha: float, beta: float, **targets: Any) -> list[Job]:
    def build():
        return star(n, alpha, beta)

    jobs = {
        "variance": ask("hitting_time", build, variance=True),
        "long-run occupation": ask("occupation", build, "M >= sqrt(n)"),
        "long-run regret": ask("regret", build),
        "archive regret": ask("regret", build, archive=True),
    }
    setting = f"n = {n}, α = {alpha}, β = {beta}"
    return [Job(f"{name}, {setting}", job, **targets) for name, job in jobs.items()]


def distribution(n: int, alpha: float, beta: float, speedup: float | None = None) -> Job:
    def build():
        return star(n, alpha, beta)

    name = f"distribution up to t = {10 * n}, n = {n}, α = {alpha}, β = {beta}"
    return stepping(name, ask("distribution", build, 10 * n), build, 10 * n, speedup)


def figure_2():
    return star(1000, 0.56, 0.56)


def plain():
    return markov.RLSPD(markov.Bilinear(1000, 0.56, 0.56))


def small():
    return star(100, 0.43, 0.58)


def usual():
    return star(1000, 0.47, 0.52)


def ea_pd():
    return markov.EAPD(markov.BilinearStar(100, 0.45, 0.55))


def jump():
    return markov.EA(markov.Jump(200, 9))


def onemax():
    return markov.EA(markov.OneMax(10**4))


JOBS = [
    *the_four(1000, 0.5, 0.5, within=1 / 50),
    *the_four(1000, 0.13, 0.82, within=1 / 50),
    *the_four(10**5, 0.503, 0.498, within=1, megabytes=2000),
    Job(
        "E(T) of M >= 60 from OPT, n = 1000",
        ask("hitting_time", lambda: star(1000), "opt", "M >= 60"),
        within=1 / 50,
    ),
    distribution(100, 0.43, 0.58),
    distribution(1000, 0.5, 0.5, speedup=25),
    distribution(1000, 0.56, 0.56, speedup=25),
    distribution(1000, 0.35, 0.6, speedup=25),
    stepping("Figure 2's curves", ask("curves", figure_2, "M", 10**5), figure_2, 10**5, 25),
    stepping("Figure 2's curves, BILINEAR", ask("curves", plain, "M", 10**5), plain, 10**5, 25),
    stepping("total regret, H = 1e5, n = 1000", ask("regret", usual, 10**5), usual, 10**5, 25),
    Job(
        "total regret, H = 1e12, n = 1000",
        ask("regret", usual, 10**12),
        peer=ask("regret", usual, 10**5),
        peer_name="H = 1e5",
        speedup=1,
    ),
    Job("P(T ≤ 3000), worst start, n = 300", ask("cdf", lambda: star(300), 3000, "worst")),
    Job("total regret, H = 1e12, n = 100", ask("regret", small, 10**12)),
    Job(
        "total regret, H = 1e12, worst start, n = 1000", ask("regret", usual, 10**12, start="worst")
    ),
    Job("archive regret, H = 1e4, n = 1000", ask("regret", usual, 10**4, archive=True)),
    stepping("P(T ≤ 1000), ea-pd, n = 100", ask("cdf", ea_pd, 1000), ea_pd, 1000),
    Job("P(T ≤ 200) as a fraction, n = 20", ask("cdf", lambda: star(20), 200, exact=True)),
    Job("P(T > 1e6), n = 100", ask("survival", small, 10**6)),
    Job("median, n = 100", ask("quantile", small, 0.5)),
    Job("median, n = 1000", ask("quantile", usual, 0.5)),
    Job("median from the worst start, n = 100", ask("quantile", small, 0.5, "worst")),
    Job("median of M >= 100 from OPT, n = 1000", ask("quantile", usual, 0.5, "opt", "M >= 100")),
    Job("median, (1+1) EA on Jump, n = 200, k = 9", ask("quantile", jump, 0.5)),
    Job("0.99-quantile, (1+1) EA on OneMax, n = 1e4", ask("quantile", onemax, 0.99)),
    Job("staying probability, n = 100", ask("staying_probability", small, "M >= 5", 300, 306)),
    Job("staying probability, n = 1000", ask("staying_probability", usual, "M >= 16", 3000, 3062)),
    Job("stationary distribution, n = 100", ask("stationary", small)),
    Job("stationary distribution, n = 1000", ask("stationary", usual)),
    Job("visits to each state, n = 1000", ask("visits", usual)),
    Job("drift field, n = 100", ask("drift_field", small, "M")),
    Job("drift field, n = 1000", ask("drift_field", usual, "log(1 + M)")),
    Job("drift at one state, n = 1e9", ask("drift_at", lambda: star(10**9), "M", (5, 7))),
    Job("driftlab distribution", command="distribution --n 1000 --at 1e4"),
    Job("driftlab occupation", command="occupation --n 1000 --where M>=30"),
    Job("driftlab regret", command="regret --n 100:1000:100 --divide-by n^1.5"),
    Job("driftlab curves", command="curves --n 100 --horizon 1e4 --plot {tmp}/curves.pdf"),
    Job("driftlab drift-field", command="drift-field --n 100 --plot {tmp}/drift.pdf"),
]
