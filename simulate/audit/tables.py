"""The header and rows of a table, as people save one: any separator, a title, comments, gaps."""

import csv
import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from driftlab_base import InputError

MAX_BYTES = 10**9
# The separator, and the header, are looked for among this many lines.
OPENING_LINES = 50
SEPARATORS = ("\t", ";", "|", ",", " ")
COMMENT = ("#", "%", "//")
SUMMARY = re.compile(r"(grand )?total|sum|mean|average|avg|median|sd|std(dev|err)?|min|max|count")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    header: list[str] | None
    rows: list[Row]


def words(text: str) -> list[str]:
    """Return the words of a column's name, whatever its style.

    >>> words("HittingTime (num_evals)")
    ['hitting', 'time', 'num', 'evals']
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text).lower())


def read_table(
    path: str | PathLike[str], is_value: Callable[[str], bool], is_known_name: Callable[[str], bool]
) -> Table:
    """Read a file. The two tests tell its rows of data, and its header, from any title."""
    file = Path(path)
    if not file.is_file():
        raise InputError(f"There is no file {file}.")
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is larger than the limit of {MAX_BYTES // 10**9} GB.")
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{file} is not UTF-8 text; save it as CSV in UTF-8.")
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    plain = [(number, line) for number, line in lines if not line.lstrip().startswith(COMMENT)]
    separator = _separator([line for _, line in plain[-OPENING_LINES:]])

    def split(line: str) -> list[str]:
        if '"' not in line:
            cells = line.split(None if separator == " " else separator)
        else:
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error as error:
                raise InputError(f"{file} cannot be read as a table: {error}.") from None
        return [cell.strip() for cell in cells]

    rows = [row for number, line in plain if any((row := Row(number, split(line))).cells)]
    first = next((k for k, row in enumerate(rows) if any(map(is_value, row.cells))), None)
    if first is None:
        raise InputError(f"{file} holds no runtimes.")
    # NumPy writes the header as a comment.
    comments = [
        Row(number, split(line.lstrip("".join(COMMENT) + " ")))
        for number, line in lines[:OPENING_LINES]
        if number < rows[first].line and line.lstrip().startswith(COMMENT)
    ]
    fitting = [row for row in comments[-1:] if len(row.cells) == len(rows[first].cells)]
    named = [
        row
        for row in rows[:OPENING_LINES]
        if any(map(is_known_name, row.cells)) and not any(map(is_value, row.cells))
    ]
    # Of a title and a header that both name runtimes, the header comes later.
    above = [row for row in named if row.line < rows[first].line]
    known = above[-1:] or named[:1] or [r for r in fitting if any(map(is_known_name, r.cells))]
    header = next(iter(known or rows[:first][-1:]), None)
    body = [
        row
        for row in rows
        if (header is None or (row.line > header.line and row.cells != header.cells))
        and not SUMMARY.fullmatch(row.cells[0].lower().rstrip(":"))
    ]
    if header is None:
        return Table(None, body)
    if len(header.cells) == 1 and any(len(row.cells) > 1 for row in body):
        if not known:  # a title
            return Table(None, body)
        joined = (separator.join(row.cells).rstrip(separator) for row in body)  # as in 1,858
        body = [Row(row.line, [cell]) for row, cell in zip(body, joined, strict=True)]
    return Table(header.cells, body)


def _separator(lines: list[str]) -> str:
    data = [line.strip(" ") for line in lines if re.search(r"\d", line)]
    for separator in SEPARATORS:
        if sum(separator in line for line in data) > len(data) / 2:
            return separator
    return "\0"
