"""What all readers share: lines with their numbers, and transitions checked as they come."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from driftlab_base import InputError
from markov.chains.entries import Entries, tolerance_for
from markov.chains.vectors import Integers, exactly, objects

# A decimal with no more digits than this is a double written out.
DOUBLE_DIGITS = 17
SHOWN_CHARACTERS = 40


class Source:
    """A text file, read line by line without its comments and blank lines."""

    def __init__(self, path: Path) -> None:
        self.path, self.line = path, 0
        self._lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
        self.lines = self._content()
        """The lines not yet read. `line` is the number of the last one that was."""

    def _content(self) -> Iterator[str]:
        for number, text in enumerate(self._lines, 1):
            if "/" in text or "#" in text or "%" in text:
                text = _without_comment(text)
            if text := text.strip():
                self.line = number
                yield text

    def comments(self) -> list[str]:
        """Return the lines above the first one that is neither a comment nor blank."""
        first = next((k for k, x in enumerate(self._lines) if _without_comment(x).strip()), None)
        return [text.strip() for text in self._lines[:first] if text.strip()]

    def place(self, line: int | None = None) -> str:
        """Name a line, by default the current one."""
        return f"{self.path}, line {max(1, self.line if line is None else line)}"

    def fail(self, message: str, line: int | None = None) -> NoReturn:
        """Refuse the file."""
        raise InputError(f"{self.place(line)}: {message}.")

    def expected(self, form: str, text: str | None) -> NoReturn:
        """Refuse the current line, or with None the end of the file."""
        if text is None:
            self.fail(f"the file ends where {form} should follow")
        if "\0" in text:
            self.fail("this is not UTF-8 text; unpack it, or save it as UTF-8")
        shown = text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}…"
        self.fail(f"expected {form}, not {shown!r}")

    def counts(self, form: str, text: str | None = None) -> list[int]:
        """Read a line with one whole number for each word of `form`."""
        text = next(self.lines, None) if text is None else text
        words = (text or "").split()
        if len(words) != len(form.split()) or not all(map(_is_count, words)):
            self.expected(f"'{form}'", text)
        return list(map(int, words))

    def states(
        self, words: Sequence[str], lines: Sequence[int], size: int, base: int = 0
    ) -> Integers:
        """Read states that are numbered from `base`, each from the line that `lines` gives."""
        try:
            states = np.fromiter(map(int, words), np.int64, len(words)) - base
            wrong = np.flatnonzero((states < 0) | (states >= size)).tolist()
        except (ValueError, OverflowError):
            wrong = [place for place, word in enumerate(words) if not _is_count(word)]
        for place in wrong[:1]:
            self.line = lines[place]
            self.expected(f"a state from {base} to {size - 1 + base}", words[place])
        return states

    def numbers(
        self, words: Sequence[str], lines: Sequence[int]
    ) -> tuple[NDArray[Any], Integers, float]:
        """Return the distinct numbers, which one each word is, and how rounded they may be."""
        distinct = {word: code for code, word in enumerate(dict.fromkeys(words))}
        codes = np.fromiter(map(distinct.__getitem__, words), np.int64, len(words))
        doubles = list(map(_as_double, distinct))
        if None not in doubles:
            return np.array(doubles, dtype=np.float64), codes, tolerance_for(distinct)
        fractions = []
        for word, double in zip(distinct, doubles, strict=True):
            try:
                fractions.append(exactly(word if double is None else double))
            except InputError as error:
                self.line = lines[words.index(word)]
                if "exponent" in str(error):
                    self.fail(str(error).replace("Each entry", "a number").rstrip("."))
                self.expected("a number such as 0.25 or 1/4", word)
        return objects(fractions), codes, tolerance_for(distinct)

    def triples(self, form: str, count: int, spare: int = 0) -> tuple[list[list[str]], list[int]]:
        """Read the remaining `count` lines into a column for each word of `form`."""
        width, words, lines = len(form.split()), list[str](), list[int]()
        for text in self.lines:
            row = text.split()
            if len(row) != width:
                if not width < len(row) <= width + spare or not row[-1].isidentifier():
                    self.expected(f"'{form}'", text)
                del row[width:]
            words += row
            lines.append(self.line)
        if len(lines) < count:
            self.fail(f"the file ends after {len(lines):,} of the {count:,} entries it announces")
        if len(lines) > count:
            self.fail(f"the file announces only {count:,} entries", lines[count])
        return [words[column::width] for column in range(width)], lines

    def entries(
        self,
        size: int,
        rows: Integers,
        columns: Integers,
        words: Sequence[str],
        lines: Sequence[int],
        row_lines: Integers | None = None,
    ) -> Entries:
        """Return the matrix. `row_lines` says where each row begins, if not at its first entry."""
        numbers, codes, tolerance = self.numbers(words, lines)
        present = np.unique(rows)
        if len(present) < size:
            missing = int(np.argmin(np.r_[present == np.arange(len(present)), False]))
            after = np.flatnonzero(rows > missing)
            line = lines[after[0]] if len(after) else self.line
            self.fail(
                f"state {missing} has no transition; an absorbing state needs a self-loop",
                line if row_lines is None else int(row_lines[missing]),
            )
        keys = rows * size + columns
        order = np.argsort(keys, kind="stable")
        for place in order[1:][np.diff(keys[order]) == 0][:1]:
            self.fail("this transition is given twice", lines[place])
        bounds = np.searchsorted(rows[order], np.arange(size + 1))

        def locate(row: int) -> str:
            first = order[bounds[row] : bounds[row + 1]].min()
            return self.place(lines[first] if row_lines is None else int(row_lines[row]))

        return Entries(bounds, columns[order], numbers, tolerance, codes[order], locate=locate)


def _without_comment(text: str) -> str:
    """Cut a line at the first //, # or % outside quotes."""
    parts = text.split('"')
    for index in range(0, len(parts), 2):
        kept = parts[index].partition("//")[0].partition("#")[0]
        if kept.lstrip().startswith("%") or " %" in kept or "\t%" in kept:
            kept = kept.partition("%")[0]
        if kept != parts[index]:
            return '"'.join([*parts[:index], kept])
    return text


def _is_count(word: str) -> bool:
    return word.isdecimal() and len(word) < 18


def _as_double(word: str) -> float | None:
    """Return the double that a word spells out, if it holds all of the word's digits and range."""
    digits = word.lower().partition("e")[0].replace(".", "").lstrip("+-0")
    try:
        value = float(word)
    except ValueError:
        return None
    if len(digits.rstrip("0")) > DOUBLE_DIGITS or not abs(value) < 2**53:
        return None
    return value if abs(value) >= sys.float_info.min or not digits else None
