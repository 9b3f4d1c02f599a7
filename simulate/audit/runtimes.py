"""Runtimes from someone else's simulator."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cache
from os import PathLike
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from driftlab_base import InputError
from markov.numbers import integer, rational
from simulate.audit.tables import Row, Table, read_table, words

Unit = Literal["iterations", "evaluations"]

MAX_TIME = 10**18
EVALUATIONS = {"evaluations", "evaluation", "evals", "eval", "fevals", "fes", "nfev", "queries"}
# What a column of runtimes may be called, from the clearest names to the vaguest.
NAMES = (
    {"iterations", "iteration", "iters", "iter", "steps", "generations", "gens", "hitting"},
    EVALUATIONS,
    {"runtime", "runtimes", "t", "hittingtime", "rt"},
    {"time", "times", "value"},
)
NOT_RUNTIMES = {"s", "sec", "secs", "seconds", "ms", "wall", "cpu", "clock", "max", "budget", "cap"}
NOT_RUNTIMES |= {"limit", "mean", "run", "seed", "id", "index", "trial", "rep", "unnamed", "n"}
CENSORED = {"censored", "timeout", "timedout", "capped", "cutoff", "failed", "failure", "dnf"}
FINISHED = {"finished", "success", "successful", "solved", "hit", "found", "reached", "done", "ok"}
FINISHED |= {"event", "converged", "completed", "optimum"}
STATUS = {"status", "outcome", "result"}
YES, NO = {"1", "1.0", "true", "t", "yes", "y"}, {"0", "0.0", "false", "f", "no", "n"}
# A run that was cut off, at a time that the cell does not give.
NO_TIME = {"", "-", "-1", "-1.0", "inf", "+inf", "infinity", "∞", "nan", "na", "n/a", "#n/a"}
NO_TIME |= {"none", "null"} | CENSORED
CELL = re.compile(
    r"(?P<before>>=?|≥)?\s*\+?(?P<number>\d[\d.,'’_\s]*?(e[-+]?\d{1,3})?)(?P<after>\+)?"
)


@dataclass(frozen=True, repr=False, eq=False)
class Runtimes:
    """Numbers of iterations. Where `finished` is false, T is at least the number given."""

    times: NDArray[np.int64]
    finished: NDArray[np.bool_]
    reading: str = ""
    """How they were taken from a file."""

    def __repr__(self) -> str:
        return f"{len(self.times):,} runtimes, {(~self.finished).sum():,} censored ({self.reading})"


def read_runtimes(
    path: str | PathLike[str],
    *,
    column: str | int | None = None,
    unit: Unit | None = None,
    per_iteration: int = 1,
    max_steps: int | None = None,
    select: Mapping[str, object] | None = None,
) -> Runtimes:
    """Read a column of runtimes, with or without a header.

    A run is censored if a column such as `censored` or `success` says so, if its cell reads `>1000`
    or `1000+`, or if it reaches `max_steps`. Cells such as `inf`, `NA` and `-1` need `max_steps`.

    Args:
        column: A name, or a position from 1. By default the header decides.
        unit: Evaluations are 1 + `per_iteration` · iterations. By default the header decides.
        max_steps: Where runs were cut off, in the file's unit.
        select: Values such as `{"n": 100}`. If the file has such a column, other rows are left out.
    """
    if unit not in (None, "iterations", "evaluations"):
        raise InputError(f"The unit must be iterations or evaluations, not {unit}.")
    per_iteration = integer(per_iteration, "The evaluations per iteration", least=1)
    table = read_table(
        path, _is_data, lambda names: column in names or any(_rank(x) is not None for x in names)
    )
    try:
        table = _selected(_rectangular(table), select or {})
        place = _runtime_column(table, column, select or {})
        name = table.header[place] if table.header else ""
        times, finished = _read_column(table, place, max_steps)
        reading = f"column {name or place + 1}, as "
        is_named_so = bool(EVALUATIONS & set(words(name))) or per_iteration > 1
        if unit == "iterations" or not (unit or is_named_so):
            return Runtimes(times, finished, f"{reading}iterations")
        formula = f"1 + {per_iteration}·T" if per_iteration > 1 else "1 + T"
        for k in np.flatnonzero(finished & ((times < 1) | ((times - 1) % per_iteration != 0)))[:1]:
            raise InputError(
                f"line {table.rows[k].line}: {times[k]} evaluations are not {formula}."
            )
        times = np.maximum(times - 1, 0) // per_iteration
        return Runtimes(times, finished, f"{reading}{formula} evaluations")
    except InputError as error:
        raise InputError(f"{path}, {error}") from None


def _is_data(cells: list[str]) -> bool:
    return any(map(_is_value, cells)) or (len(cells) == 1 and cells[0].lower() in CENSORED)


def _is_value(cell: str) -> bool:
    return CELL.fullmatch(cell.lower()) is not None or cell.lower() in NO_TIME - CENSORED - {""}


def _rank(name: str) -> int | None:
    """Return how vaguely a name stands for runtimes, or None if it does not."""
    parts = set(words(re.sub(r"(?i)run[ _-]?time", "runtime", name)))
    ranks = [rank for rank, names in enumerate(NAMES) if parts & names]
    return ranks[0] if ranks and not parts & (NOT_RUNTIMES - {"n"}) else None


def _rectangular(table: Table) -> Table:
    header, rows = table
    if not rows:
        raise InputError("below the header: there are no runtimes.")
    if header is None and len(rows) == 1 and len(rows[0].cells) > 2:  # all on one line
        return Table(None, [Row(rows[0].line, [cell]) for cell in rows[0].cells if cell])
    is_wider = header is not None and all(len(row.cells) == len(header) + 1 for row in rows)
    if header and is_wider and all(row.cells[0] == str(k + 1) for k, row in enumerate(rows)):
        header = ["", *header]  # R names its rows, and not their column
    width = len(header or rows[0].cells)
    for line, cells in rows:
        if any(cells[width:]) or (len(cells) < width and header is None):
            advice = "" if header else "; add a header, and write numbers without separators"
            raise InputError(f"line {line}: it has {len(cells)} cells, not {width}{advice}.")
        cells += [""] * (width - len(cells))
    return Table(header, rows)


def _selected(table: Table, select: Mapping[str, object]) -> Table:
    @cache
    def key(text: str) -> Fraction | str:
        with suppress(InputError):
            grouped = re.fullmatch(r"[1-9]\d{0,2}([,\s']\d{3})+", text)
            return rational(re.sub(r"\D", "", text) if grouped else text.replace(",", "."))
        return "".join(words(text.replace("*", "star")))

    header, rows = table
    for place, name in enumerate(header or []):
        if (wanted := select.get(name.lower())) is None:
            continue
        found = {row.cells[place] for row in rows}
        matching = [row for row in rows if key(row.cells[place]) == key(str(wanted))]
        # One name for all rows is no choice, and people name algorithms as they like.
        if not matching and (len(found) > 1 or isinstance(key(str(wanted)), Fraction)):
            listed = ", ".join(sorted(found)[:8])
            raise InputError(f"column {name}: no row has {wanted}; the file has {listed}.")
        rows = matching or rows
    return Table(header, rows)


def _runtime_column(table: Table, column: str | int | None, select: Mapping[str, object]) -> int:
    header, rows = table
    names = header or [str(place + 1) for place in range(len(rows[0].cells))]
    if column is not None:
        places = [k for k, name in enumerate(names) if words(name) == words(str(column))]
        places = places or [k for k in range(len(names)) if str(k + 1) == str(column)]
        if not places:
            raise InputError(f"header: there is no column {column}; it has {', '.join(names)}.")
    elif ranks := {k: rank for k, name in enumerate(names) if (rank := _rank(name)) is not None}:
        places = [k for k, rank in ranks.items() if rank == min(ranks.values())]
    else:
        places = [
            k
            for k, name in enumerate(names)
            if any(_is_value(row.cells[k]) for row in rows)
            and not set(words(name)) & (NOT_RUNTIMES | CENSORED | FINISHED | select.keys())
        ]
        counts_rows = ([str(k + first) for k in range(len(rows))] for first in (0, 1))
        if len(places) > 1 and [row.cells[places[0]] for row in rows] in counts_rows:
            del places[0]
    if len(places) != 1:
        listed = ", ".join(names[k] for k in places or range(len(names)))
        raise InputError(f"columns {listed}: say with --column which one holds the runtimes.")
    return places[0]


def _read_column(
    table: Table, place: int, max_steps: int | None
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    cap = None if max_steps is None else integer(max_steps, "The cap on steps", least=0)
    lines = {row.cells[place]: row.line for row in reversed(table.rows)}
    matches = {cell: CELL.fullmatch(cell.lower()) for cell in sorted(lines, key=lines.__getitem__)}
    numbers = _whole_numbers({cell: m["number"] for cell, m in matches.items() if m}, lines)
    read: dict[str, tuple[int, bool]] = {}
    for cell, match in matches.items():
        if match:
            is_cut = match["before"] or match["after"] or (cap is not None and numbers[cell] >= cap)
            read[cell] = numbers[cell], not is_cut
        elif cell.lower() not in NO_TIME:
            raise InputError(f"line {lines[cell]}: {cell[:40]!r} is not a runtime.")
        elif cap is None:
            raise InputError(
                f"line {lines[cell]}: {repr(cell) if cell else 'an empty cell'} looks like a run "
                "that was cut off; say with --max-steps where."
            )
        else:
            read[cell] = min(cap, MAX_TIME), False
    times, finished = np.array([read[row.cells[place]] for row in table.rows]).T
    return times.copy(), finished.astype(bool) & _flagged_as_finished(table, place)


def _whole_numbers(texts: Mapping[str, str], lines: Mapping[str, int]) -> dict[str, int]:
    """Read all cells with a decimal point, or all with a decimal comma, whichever makes sense."""

    def whole(text: str, point: str, grouping: str) -> int | None:
        if text.isdecimal() and len(text) <= 18:
            return int(text)
        group = rf"[{grouping}'’_\s]"
        if not re.fullmatch(rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)([{point}]\d*)?(e.*)?", text):
            return None
        value = Decimal(re.sub(group, "", text).replace(point, "."))
        return int(value) if value <= MAX_TIME and value == int(value) else None

    english, continental = (
        {cell: whole(text, *marks) for cell, text in texts.items()} for marks in (".,", ",.")
    )
    readings = [english, continental]
    if all(text.count(".") == 1 and "," not in text for text in texts.values()):
        readings.pop()  # 1.858, 2.113 and so on are more likely seconds than thousands
    viable = [{c: x for c, x in found.items() if x is not None} for found in readings]
    viable = [found for found in viable if len(found) == len(texts)]
    if not viable:
        cell = next(cell for cell, number in english.items() if number is None)
        raise InputError(
            f"line {lines[cell]}: {cell[:40]} is not a whole number of steps up to {MAX_TIME:.0e}."
        )
    for cell in (cell for cell in texts if viable[0][cell] != viable[-1][cell]):
        raise InputError(
            f"line {lines[cell]}: {cell} may be {viable[0][cell]} or {viable[-1][cell]}; "
            "write numbers without separators."
        )
    return viable[0]


def _flagged_as_finished(table: Table, runtimes: int) -> NDArray[np.bool_]:
    """Return False for each run that some other column marks as cut off."""
    finished = np.ones(len(table.rows), dtype=bool)
    for place, name in enumerate(table.header or []):
        parts = {*words(name), "".join(words(name))}
        if place == runtimes or not parts & (CENSORED | FINISHED | STATUS):
            continue
        meanings = dict.fromkeys(FINISHED, True) | dict.fromkeys(CENSORED, False)
        if parts & (CENSORED | FINISHED):
            yes = bool(parts & CENSORED) == bool(parts & {"not", "no"})
            meanings |= dict.fromkeys(YES, yes) | dict.fromkeys({*NO, ""}, not yes)
        cells = [row.cells[place].lower().replace(" ", "").replace(",", ".") for row in table.rows]
        unknown = set(cells) - meanings.keys()
        if not unknown:
            finished &= [meanings[cell] for cell in cells]
        elif not all(map(_is_value, unknown)) or unknown <= YES | NO:  # other numbers are no flags
            k = next(k for k, cell in enumerate(cells) if cell in unknown)
            raise InputError(
                f"line {table.rows[k].line}: {name} = {table.rows[k].cells[place]} does not say "
                "whether the run finished; use a column `censored` with true and false."
            )
    return finished
