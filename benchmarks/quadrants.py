"""The main job: E(T) of RLS-PD on BILINEAR*, on its tuned path."""

from functools import partial
from typing import Any

from benchmarks.jobs import Job, Prepare
from benchmarks.models import ask, star


def hitting_time(n: int, alpha: float, beta: float, **options: Any) -> Prepare:
    return ask("hitting_time", partial(star, n, alpha, beta), **options)


def table(n: int) -> Prepare:
    return ask("hitting_time_table", partial(star, n, 0.4, 0.62))


JOBS = [
    Job("--help", command="--help", within=1 / 30),
    Job("main job", command="hitting-time --n 1000 --alpha 0.56 --beta 0.56", within=1 / 10),
    Job("100 sizes", command="hitting-time --n 100:10000:100 --alpha 0.47 --csv"),
    Job("E(T), n = 100", hitting_time(100, 0.43, 0.61)),
    Job("E(T), n = 1000, centre", hitting_time(1000, 0.5, 0.5), within=1 / 200),
    Job("E(T), n = 1000, α = 0.137, β = 0.815", hitting_time(1000, 0.137, 0.815), within=1 / 200),
    Job("E(T), n = 1000, α = 0.001, β = 0.5", hitting_time(1000, 0.001, 0.5), within=1 / 200),
    Job("E(T), n = 1000, worst start", hitting_time(1000, 0.43, 0.61, start="worst")),
    Job("E(T), n = 10⁴", hitting_time(10**4, 0.43, 0.61)),
    Job("E(T), n = 10⁵, α = 0.3, β = 0.7", hitting_time(10**5, 0.3, 0.7), within=2, megabytes=4000),
    Job(
        "E(T), n = 10⁶, near the centre",
        hitting_time(10**6, 0.502, 0.498),
        within=1,
        megabytes=2000,
    ),
    Job("E(T), n = 10⁸, centre", hitting_time(10**8, 0.5, 0.5), within=5),
    Job("exact E(T), n = 20", hitting_time(20, 0.45, 0.55, exact=True)),
    Job("exact E(T), n = 200", hitting_time(200, 0.465, 0.555, exact=True), within=1 / 2),
    Job("exact E(T), n = 500", hitting_time(500, 0.44, 0.56, exact=True)),
    Job("table, n = 100", table(100)),
    Job("table, n = 1000", table(1000)),
    Job("table, n = 10⁴", table(10**4)),
]
