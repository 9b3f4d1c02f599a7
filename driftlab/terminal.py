"""A progress bar on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from driftlab_base import Progress, silent

# Work that ends sooner shows no bar, and does not pay for importing Rich.
QUIET_SECONDS = 0.5


@contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """Yield a progress callback that draws a bar, if there is a terminal and the work is long."""
    if not sys.stderr.isatty():
        yield silent
        return
    began = time.monotonic()
    update: Progress | None = None

    def report(done: float, total: float) -> None:
        nonlocal update
        if update is None and time.monotonic() - began > QUIET_SECONDS:
            update = stack.enter_context(_rich_bar(description))
        if update is not None:
            update(done, total)

    with ExitStack() as stack:
        yield report


@contextmanager
def _rich_bar(description: str) -> Iterator[Progress]:
    from rich import console, markup, progress

    with progress.Progress(
        console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(markup.escape(description))
        yield lambda done, total: bar.update(task, completed=done, total=total)
