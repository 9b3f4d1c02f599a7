"""A text file as arrays of words, so that millions of lines need no loop in Python.

Colons, commas and brackets part words as spaces do. Comments run from //, # or % to the end of the
line. A word is known by its number, which also gives the line for a message.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from driftlab_base import InputError
from markov.chains.vectors import Integers

QUOTE_OR_COMMENT = re.compile(rb'"([^"\n]*)"|(?://|#|(?<!\S)%)[^\n]*')
IN_WORD = bytes(byte not in b" \t\n\v\f:,[]" for byte in range(256))
# Longer words are compared one by one.
WIDTH = 32
MAX_DIGITS = 17
SHOWN_CHARACTERS = 40


class Text:
    """The words of a file. `firsts` and `counts` give those of each line that has any."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.original = path.read_text(encoding="utf-8-sig", errors="replace")
        self._data = b"\n" + _without_comments(self.original.encode()) + b"\n" + b" " * WIDTH
        self.bytes = np.frombuffer(self._data, dtype=np.uint8)
        in_word = np.frombuffer(self._data.translate(IN_WORD), dtype=bool)
        edges = np.flatnonzero(in_word[1:] != in_word[:-1]) + 1
        self.starts, self._ends = edges[::2].copy(), edges[1::2]
        self._bounds = self.words_after("\n")
        counts = np.diff(self._bounds)
        self.firsts, self.counts = self._bounds[:-1][counts > 0], counts[counts > 0]
        self.next = 0
        """The place in `firsts` of the first line that is not yet read."""

    def words_after(self, character: str) -> Integers:
        """Return the word that follows each use of a separator."""
        return np.searchsorted(self.starts, np.flatnonzero(self.bytes == ord(character)))

    def word(self, word: Any) -> str:
        """Return one word."""
        return _decoded(self._data[self.starts[word] : self._ends[word]])

    def lines(self) -> Iterator[tuple[int, list[str]]]:
        """Read on line by line. Yield the number of the first word, and the words."""
        while self.next < len(self.firsts):
            first, count = int(self.firsts[self.next]), self.counts[self.next]
            self.next += 1
            yield first, [self.word(word) for word in range(first, first + count)]

    def rest(self) -> tuple[Integers, Integers]:
        """Return `firsts` and `counts` for the lines not yet read."""
        return self.firsts[self.next :], self.counts[self.next :]

    def preamble(self) -> list[str]:
        """Return the lines above the first word, which are comments or blank."""
        count = self._line(0) - 1 if len(self.starts) else -1
        return self.original.split("\n", count)[: count if count >= 0 else None]

    def place(self, word: Any = None) -> str:
        """Name the line of a word, by default of the last."""
        return f"{self.path}, line {self._line(word)}"

    def fail(self, message: str, word: Any = None) -> NoReturn:
        """Refuse the file."""
        raise InputError(f"{self.place(word)}: {message}.")

    def expected(self, form: str, word: Any) -> NoReturn:
        """Refuse the line of a word, or with None the end of the file."""
        if word is None:
            self.fail(f"the file ends where {form} should follow")
        if "\0" in self.original:
            self.fail("this is not UTF-8 text; unpack it, or save it as UTF-8", word)
        line = self._line(word)
        text = self.original.split("\n", line)[line - 1].strip()
        shown = text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}…"
        self.fail(f"expected {form}, not {shown!r}", word)

    def whole_numbers(self, words: Integers) -> Integers:
        """Return the words as whole numbers, with −1 for any that is none."""
        ends, lengths = self._ends[words], self._ends[words] - self.starts[words]
        values, wrong = np.zeros(len(words), dtype=np.int64), lengths > MAX_DIGITS
        for place in range(min(lengths.max(initial=0), MAX_DIGITS), 0, -1):
            digits = (self.bytes.take(ends - place) - ord("0")) * (lengths >= place)
            wrong |= digits > 9
            values *= 10
            values += digits
        values[wrong] = -1
        return values

    def distinct(self, words: Integers) -> tuple[list[str], Integers]:
        """Return the different texts among the words, and which one each word is."""
        starts, lengths = self.starts[words], self._ends[words] - self.starts[words]
        width = min(WIDTH, 8 * (int(lengths.max(initial=0)) // 8 + 1))
        letters = sliding_window_view(self.bytes, width)[starts]
        letters *= np.tri(width + 1, width, -1, dtype=np.uint8)[np.minimum(lengths, width)]
        blocks = letters.view(np.uint64)
        hashes = blocks @ np.cumprod(np.full(width // 8, 0x9E3779B97F4A7C15, dtype=np.uint64))
        ascending = np.sort(hashes)
        keys = np.r_[ascending[:1], ascending[1:][ascending[1:] != ascending[:-1]]]
        codes, examples = np.searchsorted(keys, hashes), np.zeros(len(keys), dtype=np.int64)
        examples[codes] = np.arange(len(words))
        texts = [self.word(word) for word in words[examples]]
        unlike = (lengths > width) | (lengths != lengths[examples][codes])
        for block in blocks.T:
            unlike |= block != block[examples][codes]
        others: dict[str, int] = {}
        codes[unlike] = [
            others.setdefault(self.word(x), len(texts) + len(others)) for x in words[unlike]
        ]
        return [*texts, *others], codes

    def _line(self, word: Any) -> int:
        word = len(self.starts) - 1 if word is None else word
        return max(1, int(np.searchsorted(self._bounds, word, "right")))


def _without_comments(data: bytes) -> bytes:
    """Remove the comments, and turn each quoted text into one word."""
    marks = [mark for mark in (b"//", b"#", b"%", b'"') if mark in data]
    if not marks:
        return data
    # Most files have them only at the top, and a regular expression is slow on the rest.
    end = data.find(b"\n", max(map(data.rfind, marks))) + 1 or len(data)
    top = QUOTE_OR_COMMENT.sub(
        lambda match: b"" if match[1] is None else b' ""%b ' % match[1].hex().encode(), data[:end]
    )
    return top + data[end:]


def _decoded(word: bytes) -> str:
    return (bytes.fromhex(word[2:].decode()) if word.startswith(b'""') else word).decode()
