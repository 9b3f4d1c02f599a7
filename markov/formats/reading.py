"""What all readers share: counts, states, numbers and transitions, each checked."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftlab_base import InputError
from markov.chains.entries import Entries, tolerance_for
from markov.chains.vectors import Integers, exactly, objects
from markov.formats.text import Text

# A decimal with no more digits than this is a double written out.
DOUBLE_DIGITS = 17


class Reader(Text):
    """Reads the parts of a chain. Each argument of type `Integers` lists words, unless it says."""

    def sizes(self, form: str) -> list[int]:
        """Read a line with one whole number for each word of `form`. The first is not 0."""
        first, words = next(self.lines(), (None, []))
        if first is None or len(words) != len(form.split()):
            self.expected(f"'{form}'", first)
        sizes: list[int] = self.whole_numbers(first + np.arange(len(words))).tolist()
        if min(sizes) < 0 or sizes[0] == 0:
            self.expected(f"'{form}' as whole numbers, the first above 0", first)
        return sizes

    def table(self, form: str, count: int, named: bool = False) -> list[Integers]:
        """Read the remaining `count` lines into columns. With `named`, a name may follow each."""
        (firsts, counts), width = self.rest(), len(form.split())
        wrong = counts != width
        if named:
            longer = np.flatnonzero(counts == width + 1)
            wrong[longer] = self.initials(firsts[longer] + width) < ord("A")
        for first in firsts[wrong][:1]:
            self.expected(f"'{form}'", first)
        if len(firsts) < count:
            self.fail(f"the file ends after {len(firsts):,} of the {count:,} entries it announces")
        if len(firsts) > count:
            self.fail(f"the file announces only {count:,} entries", firsts[count])
        return [firsts + column for column in range(width)]

    def states(self, words: Integers, size: int, base: int = 0) -> Integers:
        """Read states that the file numbers from `base`."""
        states = self.whole_numbers(words)
        states -= base
        for word in words[(states < 0) | (states >= size)][:1]:
            self.expected(f"a state from {base} to {size - 1 + base}", word)
        return states

    def numbers(
        self, words: Integers, placeholders: dict[str, str] | None = None
    ) -> tuple[NDArray[Any], Integers, float]:
        """Return the different numbers, which one each word is, and how rounded they may be."""
        texts, codes = self.distinct(words)
        if placeholders:
            texts = [placeholders.get(text, text) for text in texts]
        doubles = list(map(_as_double, texts))
        if None not in doubles:
            return np.array(doubles, dtype=np.float64), codes, tolerance_for(texts)
        fractions, faults = [], {}
        for code, (text, double) in enumerate(zip(texts, doubles, strict=True)):
            try:
                fractions.append(exactly(text if double is None else double))
            except InputError as error:
                faults[code] = str(error)
        for place in np.flatnonzero(np.isin(codes, list(faults)))[:1]:
            if "has an exponent" in (fault := faults[codes[place]]):
                self.fail(fault.replace("Each entry", "a number").rstrip("."), words[place])
            self.expected("a number such as 0.25 or 1/4", words[place])
        return objects(fractions), codes, tolerance_for(texts)

    def ordered(self, keys: Integers, words: Integers, what: str) -> Integers | slice:
        """Return the order that sorts `keys`, refusing one that is there twice."""
        if (keys[1:] > keys[:-1]).all():
            return slice(None)
        order = np.argsort(keys, kind="stable")
        for place in order[1:][np.diff(keys[order]) == 0][:1]:
            self.fail(f"this {what} is given twice", words[place])
        return order

    def entries(
        self,
        size: int,
        places: tuple[Integers, Integers],
        words: Integers,
        headings: Integers | None = None,
        placeholders: dict[str, str] | None = None,
    ) -> Entries:
        """Return the matrix with `words` at these rows and columns. Each row may have a heading."""
        (rows, columns), (numbers, codes, tolerance) = places, self.numbers(words, placeholders)
        most = min(size, len(rows) + 1)  # the announced size may be absurd
        lengths = np.bincount(rows if most == size else np.minimum(rows, most), minlength=most)[
            :most
        ]
        for row in np.flatnonzero(lengths == 0)[:1]:
            near = words[rows > row] if headings is None else headings[row:]
            message = f"state {row} has no transition; an absorbing state needs a self-loop"
            self.fail(message, near[0] if len(near) else None)
        order = self.ordered(rows * size + columns, words, "transition")
        bounds = np.r_[0, np.cumsum(lengths)]

        def locate(row: int) -> str:
            return self.place(words[rows == row].min() if headings is None else headings[row])

        heads = columns[order].astype(self.index_type)
        return Entries(bounds, heads, numbers, tolerance, codes[order], locate=locate)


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
