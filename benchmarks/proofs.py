"""Drift proofs, checks of every state, certificates and the audit."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.jobs import Job, Work

WINDOW = "abs(alpha - 1/2) <= A/sqrt(n) and abs(beta - 1/2) <= B/sqrt(n)"
UPPER = "(M + (A+B)*sqrt(n))/(2*n)"
TEMPLATE = "a*max(i-beta*n,0) + b*max(beta*n-i,0) + c*max(j-alpha*n,0) + d*max(alpha*n-j,0)"
W = (
    "(alpha*max(i-beta*n,0) + (1-alpha)*max(beta*n-i,0)"
    " + (1-beta)*max(j-alpha*n,0) + beta*max(alpha*n-j,0))"
)
CERTIFICATE = Path(__file__).parent.parent / "tests/proofs_check/data/certificate-v1.json"


def _call(
    function: str, *arguments: Any, n: int | None = None, **options: Any
) -> Callable[[], Work]:
    """Time a function on a new model each time, so that the acceptance rules are derived anew."""

    def prepare() -> Work:
        import markov
        import proofs_check

        parameters: Any = (n, "0.4", "0.7") if n else [*map(markov.symbol, ("n", "alpha", "beta"))]
        call = getattr(proofs_check, function)
        return lambda: call(markov.RLSPD(markov.BilinearStar(*parameters)), *arguments, **options)

    return prepare


def _verify() -> Work:
    import proofs_check

    return partial(proofs_check.verify, CERTIFICATE)


JOBS = [
    Job(
        "drift proved (command)",
        command=f'drift --potential M --at-most "{UPPER}" --given "{WINDOW}"',
        within=1 / 3,
    ),
    Job(
        "drift refuted at n = 50,002 (command)",
        command='drift --potential M --at-least "(M - 49999)/(2*n)"',
        within=1 / 3,
    ),
    Job("drift by region (command)", command='drift --potential "M^2" --latex', within=1 / 3),
    Job(
        "drift at every state, n = 1000 (command)",
        command='drift --n 1000 --alpha 0.4 --beta 0.7 --potential M --at-least "-1/2"',
        within=1 / 3,
    ),
    Job(
        "find a potential (command)",
        command=f'drift --potential "{TEMPLATE}" --find a,b,c,d --at-least "V/(2*n)"',
    ),
    Job("verify (command)", command=f'verify "{CERTIFICATE}"'),
    Job("audit of one claim (command)", command="audit 4.4-a"),
    Job("whole audit (command)", command="audit", within=4),
    Job("check_drift for all n", _call("check_drift", "M", at_most=UPPER, given=WINDOW)),
    Job("drift_regions", _call("drift_regions", "M^2")),
    Job("transition_regions", _call("transition_regions")),
    Job("find_potential", _call("find_potential", TEMPLATE, "abcd", "V/(2*n)")),
    Job("multiplicative_drift for all n", _call("multiplicative_drift", W, "1/(2*n)", "1/n")),
    Job("verify", _verify),
    *(
        Job(
            f"check_drift, exact ties, n = {n}", _call("check_drift", W, n=n, at_least=f"{W}/(2*n)")
        )
        for n in (100, 1000, 10_000)
    ),
    *(
        Job(
            f"check_drift with log, n = {n}",
            _call("check_drift", f"log(1 + {W})", n=n, at_least="1/(9*n)"),
        )
        for n in (100, 1000)
    ),
    *(Job(f"additive_drift, n = {n}", _call("additive_drift", W, n=n)) for n in (100, 1000)),
]
