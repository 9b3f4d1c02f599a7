"""Compute all sections, side by side where there are workers, and write the page."""

import json
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import asdict
from functools import partial
from os import PathLike
from pathlib import Path

import matplotlib

from driftlab.plots.canvas import STYLE
from driftlab.report import experiments, findings, robust, theorems
from driftlab.report.page import Section, write_page
from driftlab.report.scale import FULL, QUICK, Scale, reductions
from driftlab_base import InputError, Progress, part_of, silent
from driftlab_base.workers import as_finished

Compute = Callable[[Scale, int], Section]

SECTIONS: list[Compute] = [
    experiments.section,
    theorems.section,
    findings.section,
    robust.landscapes,
]
MARKER, VERSION = "report.json", 1


def reproduce(
    folder: str | PathLike[str],
    *,
    quick: bool = False,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Path:
    """Write the report on both papers into a new folder, and return the path of its page.

    Called again with the same settings, it keeps the finished runs of the robust study. An
    executor must use processes, because Matplotlib's settings are shared between threads.
    """
    folder, scale = Path(folder), QUICK if quick else FULL
    if seed < 0:
        raise InputError(f"The seed must be at least 0, not {seed}.")
    _claim(folder, {"version": VERSION, "seed": seed, "scale": asdict(scale)})
    steps, sections = 2 * len(SECTIONS), dict[Compute, Section]()
    progress(0, steps)
    for compute, section in as_finished(partial(_styled, scale, seed), SECTIONS, executor):
        sections[compute] = section
        progress(len(sections), steps)
    with matplotlib.rc_context(STYLE):
        study = robust.results(folder, scale, seed, executor, part_of(progress, 1, 2))
    return write_page(folder, [*map(sections.__getitem__, SECTIONS), study], reductions(scale))


def _styled(scale: Scale, seed: int, compute: Compute) -> Section:
    with matplotlib.rc_context(STYLE):
        return compute(scale, seed)


def _claim(folder: Path, settings: dict[str, object]) -> None:
    """Refuse a folder in which the report would overwrite anything but its own earlier self."""
    marker, text = folder / MARKER, json.dumps(settings, indent=1)
    folder.mkdir(parents=True, exist_ok=True)
    if marker.is_file():
        if marker.read_text() != text:
            raise InputError(f"{folder} holds a report with other settings; choose another folder.")
    elif any(folder.iterdir()):
        raise InputError(f"{folder} holds other files; choose a new or empty folder.")
    else:
        marker.write_text(text)
