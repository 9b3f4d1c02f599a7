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
# A spreadsheet's errors, such as #N/A and #DIV/0!, are no comments.
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//)+\s*")
RULE = re.compile(r"[\s|+:]*[-=]{3}[-=\s|+:]*|\s*```.*")
SUMMARY = re.compile(r"(grand )?total|sum|mean|average|avg|median|sd|std(dev|err)?|min|max|count")

Test = Callable[[list[str]], bool]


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


def read_table(path: str | PathLike[str], is_data: Test, is_known_header: Test) -> Table:
    """Read a file. The two tests tell its rows of data, and its header, from any title."""
    lines = _lines(file := Path(path))
    plain = [(number, line) for number, line in lines if not COMMENT.match(line)]
    separator = _separator([line for _, line in plain[-OPENING_LINES:]])
    try:
        # A lone "" is how pandas writes a missing value.
        every_row = ((Row(number, _split(line, separator)), line) for number, line in plain)
        rows = [row for row, line in every_row if any(row.cells) or line == '""']
        comments = [
            Row(number, _split(line[mark.end() :], separator))
            for number, line in lines[:OPENING_LINES]
            if (mark := COMMENT.match(line))
        ]
    except csv.Error as error:
        raise InputError(f"{file} cannot be read as a table: {error}.") from None
    if not any(is_data(row.cells) for row in rows):
        raise InputError(f"{file} holds no runtimes.")
    header = _header(rows, comments, is_data, is_known_header)
    body = [
        row
        for row in rows
        if (header is None or (row.line > header.line and row.cells != header.cells))
        and not SUMMARY.fullmatch(row.cells[0].lower().rstrip(":"))
    ]
    if header and len(header.cells) == 1 and any(len(row.cells) > 1 for row in body):
        if not is_known_header(header.cells):  # a title
            return Table(None, body)
        # There is one column, so these separators are within numbers, as in 1,858.
        body = [Row(line, [separator.join(cells).rstrip(separator)]) for line, cells in body]
    return Table(header.cells if header else None, body)


def _lines(file: Path) -> list[tuple[int, str]]:
    if not file.is_file():
        raise InputError(f"There is no file {file}.")
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is larger than the limit of {MAX_BYTES // 10**9} GB.")
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{file} is not UTF-8 text; save it as CSV in UTF-8.")
    numbered = enumerate(text.split("\n"), 1)
    return [
        (number, line) for number, line in numbered if line.strip() and not RULE.fullmatch(line)
    ]


def _separator(lines: list[str]) -> str:
    data = [line.strip(" ") for line in lines if re.search(r"\d", line)]
    for separator in SEPARATORS:
        if sum(separator in line for line in data) > len(data) / 2:
            return separator
    return "\0"


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == " " else separator)
    return [cell.strip() for cell in cells]


def _header(rows: list[Row], comments: list[Row], is_data: Test, is_known: Test) -> Row | None:
    if rows[0].cells == ["", "0"]:  # pandas' header for a column without a name
        return Row(rows[0].line, ["index", "value"])
    # Lines such as "n, 1000" may stand above the header, which is then known by its names.
    header = None
    for row in rows[:OPENING_LINES]:
        if is_data(row.cells[:1]) or (header and is_data(row.cells)):
            break
        if is_known(row.cells) and not is_data(row.cells):
            header = row
    first = next(k for k, row in enumerate(rows) if is_data(row.cells))
    for row in [row for row in comments if row.line < rows[first].line][-1:]:  # as NumPy writes it
        if not header and len(row.cells) == len(rows[first].cells) and is_known(row.cells):
            header = row
    return header or (rows[first - 1] if first else None)
