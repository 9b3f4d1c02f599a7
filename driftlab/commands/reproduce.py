"""`driftlab reproduce`: one page that reproduces both papers."""

from pathlib import Path
from typing import Annotated

import typer

import driftlab
from driftlab.commands.groups import with_option_groups
from driftlab.commands.parallel import Parallel, one_thread_a_run
from driftlab.output import printing
from driftlab.report.scale import QUICK, reductions
from driftlab.terminal import progress_bar

EXAMPLE = "Example: driftlab reproduce --out report --quick"


@with_option_groups
def reproduce(
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the report.")],
    quick: Annotated[bool, typer.Option("--quick", help="Smaller sizes and fewer runs.")] = False,
    seed: Annotated[int, typer.Option(metavar="S", help="The seed of all runs.")] = 0,
    parallel: Parallel,
) -> None:
    """Write a page with both papers' figures, tables and audit. The same command resumes it."""
    one_thread_a_run()
    with parallel.executor(processes=True) as executor, progress_bar("Report") as progress:
        page = driftlab.reproduce(out, quick=quick, seed=seed, executor=executor, progress=progress)
    with printing():
        print(f"Wrote {page}.", *(reductions(QUICK) if quick else []), sep="\n")
