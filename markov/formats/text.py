"""A text file as arrays of words, so that millions of lines need no loop in Python.

Colons, commas and brackets part words as spaces do. Comments run from //, # or % to the end of the
line. A word is known by its number, which also gives the line for a message.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from driftlab_base import InputError
from markov.chains.vectors import Integers

QUOTE_OR_COMMENT = re.compile(rb'"([^"\n]*)"|(?://|#|(?<!\S)%)[^\n]*')
SEPARATORS = b" :,[]"
# Longer words are compared one by one.
WIDTH = 32
MAX_DIGITS = 17
SHOWN_CHARACTERS = 40
# So many at once that the temporary arrays stay in the cache.
BYTES_AT_ONCE, WORDS_AT_ONCE = 1 << 17, 1 << 14
FIRST_TABLE_BITS = 18

Octets = NDArray[np.uint64]
"""Eight bytes of the text in each number, the first one lowest."""
EACH_BYTE = 0x0101010101010101
FIRST_BYTES = np.array([256**count - 1 for count in range(9)], dtype=np.uint64)
LAST_BYTES = ~FIRST_BYTES[::-1]


class Text:
    """The words of a file. `firsts` and `counts` give those of each line that has any."""

    def __init__(self, path: Path) -> None:
        self.path = path
        data = path.read_bytes().removeprefix(BOM_UTF8)
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        # Most files have comments only at the top, and a regular expression is slow on the rest.
        end = _end_of_comments(data)
        self._top, margin = data[:end], b" " * WIDTH
        top = margin + b"\n" + _without_comments(self._top)
        self._data = data = b"".join([top, memoryview(data)[end:], b"\n", margin])
        self._below_top = slice(len(top), -1 - WIDTH)
        self.bytes = np.frombuffer(data, dtype=np.uint8)
        self._octets: Octets = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
        self._find_words()
        self._bounds = self.words_after("\n")
        counts = np.diff(self._bounds)
        filled = counts > 0
        self.firsts, self.counts = self._bounds[:-1][filled], counts[filled]
        self.next = 0
        """The place in `firsts` of the first line that is not yet read."""

    def _find_words(self) -> None:
        size, found = len(self.bytes), 0
        self.index_type: Any = np.int32 if size < 2**31 else np.int64
        edges = np.empty(size, self.index_type)  # what stays unwritten takes no memory
        # One bit for each byte, which says whether a word starts right after it.
        bits = np.zeros(size // 64 * 8 + 8, np.uint8)
        for first in range(0, size, BYTES_AT_ONCE):
            part = self.bytes[first : first + BYTES_AT_ONCE + 1]
            in_word = part - ord("\t") > ord("\r") - ord("\t")
            for separator in SEPARATORS:
                in_word &= part != separator
            new = np.flatnonzero(in_word[1:] != in_word[:-1])
            np.add(new.astype(self.index_type), first + 1, out=edges[found : found + len(new)])
            found += len(new)
            packed = np.packbits(in_word[1:] > in_word[:-1], bitorder="little")
            bits[first // 8 :][: len(packed)] = packed
        self._spans = edges[:found].reshape(-1, 2)
        self._start_bits: Octets = bits.view("<u8")
        self._words_until = np.cumsum(np.bitwise_count(self._start_bits), dtype=self.index_type)

    def words_after(self, character: str) -> Integers:
        """Return the word that follows each use of a separator."""
        found = []
        for first in range(0, len(self.bytes), 4 * BYTES_AT_ONCE):
            part = self.bytes[first : first + 4 * BYTES_AT_ONCE]
            places = np.flatnonzero(part == ord(character)) + first
            groups = places >> 6
            later = self._start_bits.take(groups) >> (places & 63).view(np.uint64)
            found.append(self._words_until.take(groups) - np.bitwise_count(later))
        return np.concatenate(found)

    def initials(self, words: Integers) -> NDArray[np.uint8]:
        """Return the first byte of each word."""
        return self._each(lambda starts, _: self.bytes.take(starts), words, np.uint8)

    def word(self, word: Any) -> str:
        """Return one word."""
        return _decoded(self._data[slice(*self._spans[word])])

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
        """Return the comments above the first word, line by line."""
        count = self._line(0) - 1 if len(self._spans) else -1
        return _decoded_lines(self._top, count)[: count if count >= 0 else None]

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
        original = self._top + self._data[self._below_top]
        if b"\0" in original:
            self.fail("this is not UTF-8 text; unpack it, or save it as UTF-8", word)
        line = self._line(word)
        text = _decoded_lines(original, line)[line - 1].strip()
        shown = text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}…"
        self.fail(f"expected {form}, not {shown!r}", word)

    def whole_numbers(self, words: Integers) -> Integers:
        """Return the words as whole numbers, with −1 for any that is none."""
        return self._each(self._whole_numbers, words, np.int64)

    def _whole_numbers(self, starts: Integers, ends: Integers) -> Integers:
        lengths = ends - starts
        values, wrong = np.zeros(len(ends), dtype=np.uint64), lengths > MAX_DIGITS
        for after in range(0, min(lengths.max(), MAX_DIGITS), 8):
            digits = self._octets[ends - (after + 8)] ^ ord("0") * EACH_BYTE
            digits &= LAST_BYTES.take(lengths - after, mode="clip")
            wrong |= (digits | digits + 6 * EACH_BYTE) & 0xF0 * EACH_BYTE != 0
            # Neighbours join into numbers of two digits, then of four, then of eight.
            digits = digits * (10 << 8 | 1) >> 8 & 0x00FF00FF00FF00FF
            digits = digits * (100 << 16 | 1) >> 16 & 0x0000FFFF0000FFFF
            values += (digits * (10000 << 32 | 1) >> 32) * 10**after
        return np.where(wrong, -1, values.view(np.int64))

    def distinct(self, words: Integers) -> tuple[list[str], Integers]:
        """Return the different texts among the words, and which one each word is."""
        texts: list[str] = []
        codes = self._code(words, FIRST_TABLE_BITS, texts)
        left = np.flatnonzero(codes < 0)
        if len(left):
            codes[left] = self._code(words[left], len(left).bit_length() + 2, texts)
            left = left[codes[left] < 0]
        others: dict[str, int] = {}
        codes[left] = [
            others.setdefault(self.word(x), len(texts) + len(others)) for x in words[left]
        ]
        return [*texts, *others], codes

    def _code(self, words: Integers, bits: int, texts: list[str]) -> Integers:
        """Look words up in a hash table, adding to `texts`. One that finds no room gets −1."""
        bits = min(bits, len(words).bit_length() + 4)
        table = np.full(1 << bits, -1, self.index_type)
        known = np.empty((WIDTH // 8, min(len(words), len(table))), np.uint64)
        sizes, before = np.empty(known.shape[1], self.index_type), len(texts)

        def look_up(starts: Integers, ends: Integers) -> Integers:
            lengths, hashes = ends - starts, np.zeros(len(starts), np.uint64)
            octets = [
                self._octets[starts + skip] & FIRST_BYTES.take(lengths - skip, mode="clip")
                for skip in range(0, min(lengths.max(), WIDTH), 8)
            ]
            for power, octet in enumerate(octets, bits):
                hashes += (octet ^ octet >> 29) * pow(0x9E3779B97F4A7C15, power, 2**64)
            slots = (hashes >> 64 - bits).view(np.int64)
            codes = table.take(slots)
            if len(new := np.flatnonzero(codes < 0)):
                new = new[np.unique(slots[new], return_index=True)[1]]
                added = len(texts) - before + np.arange(len(new))
                table[slots[new]], sizes[added], known[:, added] = added, lengths[new], 0
                known[: len(octets), added] = [octet[new] for octet in octets]
                spans = zip(starts[new].tolist(), ends[new].tolist(), strict=True)
                texts.extend(_decoded(self._data[start:end]) for start, end in spans)
                codes = table.take(slots)
            places = codes.astype(np.intp)
            same = (sizes.take(places) == lengths) & (lengths <= WIDTH)
            for octet, row in zip(octets, known, strict=False):
                same &= row.take(places) == octet
            return np.where(same, codes + before, -1)

        return self._each(look_up, words, self.index_type)

    def _each(
        self, read: Callable[[Integers, Integers], NDArray[Any]], words: Integers, kind: Any
    ) -> NDArray[Any]:
        """Return what `read` makes of the start and the end of each word."""
        results = np.empty(len(words), kind)
        for first in range(0, len(words), WORDS_AT_ONCE):
            part = slice(first, first + WORDS_AT_ONCE)
            results[part] = read(*self._spans.take(words[part], axis=0).T.astype(np.intp, "C"))
        return results

    def _line(self, word: Any) -> int:
        word = len(self._spans) - 1 if word is None else word
        return max(1, int(np.searchsorted(self._bounds, word, "right")))


def _end_of_comments(data: bytes) -> int:
    """Return where the last line with a comment or a quote ends."""
    # A search for one byte is far faster than one for two.
    last = max(data.rfind(b"//", 0, data.rfind(b"/") + 1), *map(data.rfind, b'#%"'))
    return 0 if last < 0 else data.find(b"\n", last) + 1 or len(data)


def _without_comments(data: bytes) -> bytes:
    """Remove the comments, and turn each quoted text into one word."""
    return QUOTE_OR_COMMENT.sub(
        lambda match: b"" if match[1] is None else b' ""%b ' % match[1].hex().encode(), data
    )


def _decoded(word: bytes) -> str:
    spelt = bytes.fromhex(word[2:].decode()) if word.startswith(b'""') else word
    return spelt.decode(errors="replace")


def _decoded_lines(data: bytes, splits: int) -> list[str]:
    return data.decode(errors="replace").split("\n", splits)
