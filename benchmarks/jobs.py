"""How a benchmark is declared. The runner times each one in a process of its own."""

from collections.abc import Callable
from dataclasses import dataclass

Work = Callable[[], object]
Prepare = Callable[[], Work]
"""Does the untimed set-up and imports, and returns the work to time."""


@dataclass(frozen=True)
class Job:
    """One row of the benchmark table. A module of `benchmarks` lists its own in `JOBS`."""

    name: str
    prepare: Prepare | None = None
    """The job from Python. Its first call is reported apart from the best warm call."""
    command: str | None = None
    """Or the job as a whole `driftlab` command. `{tmp}` stands for an empty folder."""
    within: float | None = None
    """The target, as a multiple of S, the time of the SciPy baseline at n = 1000."""
    peer: Prepare | None = None
    """The same work by the best other tool."""
    peer_name: str = ""
    peer_scale: float = 1.0
    """Our work over the peer's, where the peer is given a smaller share to keep the run short."""
    speedup: float | None = None
    """The target, as the peer's time over ours."""
    megabytes: float | None = None
    """The target for peak memory."""
