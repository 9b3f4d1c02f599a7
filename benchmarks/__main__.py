"""Time every job beside its peer, each in a process of its own, and print a Markdown table."""

import argparse
import json
import os
import pkgutil
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import benchmarks
from benchmarks.jobs import Job, Prepare

# A job is repeated until it has had this much time, and the best call counts.
ENOUGH_SECONDS = 1.0
MOST_CALLS = 20


@dataclass(frozen=True)
class Timing:
    first: float
    best: float
    megabytes: float


def all_jobs() -> dict[str, Job]:
    modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    return {
        f"{module}: {job.name}": job
        for module in modules
        if module != "__main__"
        for job in getattr(import_module(f"benchmarks.{module}"), "JOBS", [])
    }


def unit() -> Prepare:
    from benchmarks.baselines.scipy_hitting_time import expected_runtime

    return lambda: lambda: expected_runtime(1000, 500, 500)


def repeated(seconds_of_one_call: Callable[[], float], at_least: int) -> tuple[float, float]:
    """Return the time of the first call, and of the best."""
    times = [seconds_of_one_call() for _ in range(at_least)]
    while sum(times[at_least - 1 :]) < ENOUGH_SECONDS and len(times) < MOST_CALLS:
        times.append(seconds_of_one_call())
    return times[0], min(times)


def time_here(name: str, side: str, report: Path) -> None:
    work = (unit() if name == "S" else getattr(all_jobs()[name], side))()

    def one_call() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    report.write_text(json.dumps(repeated(one_call, at_least=1 if side == "peer" else 2)))


def run(command: list[str], environment: dict[str, str]) -> tuple[float, float]:
    """Return a program's seconds and peak megabytes."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in ((0, 1) if "driftlab" in command[0] else (0,)):
        raise subprocess.CalledProcessError(process.returncode, command)
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def time_python(name: str, side: str, environment: dict[str, str]) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "times.json")
        command = [sys.executable, "-m", "benchmarks", "--child", name, side, str(report)]
        megabytes = run(command, environment)[1]
        first, best = json.loads(report.read_text())
    return Timing(first, best, megabytes)


def time_command(arguments: str, environment: dict[str, str]) -> Timing:
    program, peaks = str(Path(sys.executable).with_name("driftlab")), []

    def one_call() -> float:
        with tempfile.TemporaryDirectory() as folder:
            words = shlex.split(arguments.replace("{tmp}", folder))
            seconds, megabytes = run([program, *words], environment)
        peaks.append(megabytes)
        return seconds

    return Timing(*repeated(one_call, at_least=2), peaks[-1])


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def in_units(share: float) -> str:
    return f"{share:.2g}·S" if share > 0.5 else f"S/{float(f'{1 / share:.2g}'):.0f}"


def measure(name: str, job: Job, s: float, cold: bool) -> list[str]:
    """Return the cells of one row."""
    with tempfile.TemporaryDirectory() as empty_cache:
        environment = os.environ | ({"NUMBA_CACHE_DIR": empty_cache} if cold else {})
        if job.command is None:
            ours = time_python(name, "prepare", environment)
        else:
            ours = time_command(job.command, environment)
    targets, comparison = {}, ""
    if job.within:
        targets[in_units(job.within)] = ours.best <= job.within * s
    if job.megabytes:
        targets[f"{job.megabytes:.0f} MB"] = ours.megabytes <= job.megabytes
    if job.peer:
        peer = time_python(name, "peer", dict(os.environ))
        ratio = peer.best * job.peer_scale / ours.best
        comparison = f"{float(f'{ratio:.2g}'):g}x {job.peer_name}"
        if job.speedup:
            targets[f"{job.speedup:g}x"] = ratio >= job.speedup
    verdicts = ", ".join(text if met else f"**{text} missed**" for text, met in targets.items())
    times = [duration(ours.first), duration(ours.best), in_units(ours.best / s)]
    return [name.replace("|", r"\|"), *times, f"{ours.megabytes:.0f}", comparison, verdicts]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only jobs whose name matches")
    parser.add_argument("--cold", action="store_true", help="first calls include compilation")
    parser.add_argument("--list", action="store_true", help="only list the jobs")
    parser.add_argument("--unit", type=float, metavar="SECONDS", help="use this S, unmeasured")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        time_here(*options.child[:2], Path(options.child[2]))
        return 0
    jobs = {name: job for name, job in all_jobs().items() if re.search(options.pattern, name)}
    if options.list:
        print("\n".join(jobs))
        return 0
    s = options.unit or time_python("S", "prepare", dict(os.environ)).best
    print(f"S = {duration(s)}\n")
    print("| Job | First call | Best call | In S | Peak MB | Against the peer | Target |")
    print("|---|--:|--:|--:|--:|---|---|")
    failed = False
    for name, job in jobs.items():
        try:
            cells = measure(name, job, s, options.cold)
        except subprocess.CalledProcessError:
            cells = [name, *[""] * 5, "**failed**"]
        failed |= "**" in cells[-1]
        print(f"| {' | '.join(cells)} |", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
