"""How long jobs report their progress without knowing about a terminal."""

from collections.abc import Callable

Progress = Callable[[float, float], None]
"""Called with (work done, work in all). An exception raised inside it stops the job."""


def silent(done: float, total: float) -> None:
    """Ignore a progress report."""


def part_of(overall: Progress, index: int, parts: int) -> Progress:
    """Report a job's progress as that of one among equal parts of a larger job."""
    return lambda done, total: overall(index + done / max(total, 1), parts)
