"""Storm's direct encoding (DRN) of a discrete-time chain."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markov.chains.chain import Chain
from markov.chains.vectors import Integers, Rationals
from markov.formats.reading import Source
from markov.formats.writing import BATCH, Listing

HEADERS = (
    "type", "value_type", "parameters", "placeholders", "reward_models", "nr_states", "nr_choices",
    "model",
)  # fmt: skip
HEADER = re.compile(r"@\s*(\w+)\s*:?(.*)")
LABEL = re.compile(r'"([^"]*)"|(\S+)')
UNNAMED_REWARD = "reward"

Headers = dict[str, tuple[int, list[str]]]
"""The line and the words of each header."""


def read(path: Path) -> Chain:
    """Return the chain in a DRN file."""
    source = Source(path)
    headers = _read_headers(source)
    model = _Model(source, headers)
    model.read()
    return model.chain()


def _read_headers(source: Source) -> Headers:
    headers: Headers = {}
    words = None
    for text in source.lines:
        if match := HEADER.fullmatch(text):
            name = match[1].lower()
            if name not in HEADERS or name in headers:
                source.fail(f"the header @{name} is {'repeated' if name in headers else 'unknown'}")
            words = match[2].split()
            headers[name] = source.line, words
            if name == "model":
                break
        elif words is None:
            source.expected("a header such as '@type: DTMC'", text)
        else:
            words += text.replace(":", " ").split()
    for name in ("type", "nr_states", "model"):
        if name not in headers:
            source.fail(f"the header @{name} is missing")
    line, kind = headers["type"]
    if [word.upper() for word in kind] != ["DTMC"]:
        source.fail(f"only the type DTMC can be read, not {' '.join(kind[:3])!r}", line)
    line, parameters = headers.get("parameters", (0, []))
    if parameters:
        source.fail(f"the chain has the open parameter {parameters[0]}; give it a value", line)
    return headers


class _Model:
    """The part after `@model`, as columns of words."""

    def __init__(self, source: Source, headers: Headers) -> None:
        self.source, self.headers = source, headers
        self.size = self._count("nr_states")
        self.names = headers.get("reward_models", (0, []))[1]
        self.states, self.state_lines, self.firsts = list[str](), list[int](), list[int]()
        self.heads, self.probabilities, self.lines = list[str](), list[str](), list[int]()
        self.labels: dict[str, list[int]] = {}
        # For states and for actions: which state, on which line, has what in its brackets.
        self.brackets: tuple[list[tuple[int, int, str]], ...] = [], []

    def _count(self, header: str) -> int:
        line, words = self.headers[header]
        current, self.source.line = self.source.line, line
        (count,) = self.source.counts(f"the_number_after_@{header}", " ".join(words))
        if not count:
            self.source.fail("the chain has no state")
        self.source.line = current
        return count

    def read(self) -> None:
        source, actions = self.source, 0
        for text in source.lines:
            if text[0] <= "9" and self.states:
                head, colon, probability = text.partition(":")
                if not colon:
                    source.expected("'state : probability'", text)
                self.heads.append(head)
                self.probabilities.append(probability.lstrip())
                self.lines.append(source.line)
                continue
            before, bracket, after = text.partition("[")
            if '"' in before:  # the bracket is part of a label
                before, bracket = text, ""
            word, *rest = before.split(None, 2) or [""]
            word = word.lower()
            if word == "state" and rest:
                self.states.append(rest[0])
                self.state_lines.append(source.line)
                self.firsts.append(len(self.heads))
                actions = 0
            elif word == "action" and self.states:
                actions += 1
                if actions > 1:
                    source.fail("a state has a second action, which a DTMC cannot have")
            else:
                source.expected("'state NUMBER', 'action' or 'state : probability'", text)
            if bracket:
                inside, closed, after = after.partition("]")
                if not closed:
                    source.fail("the ']' after the rewards is missing")
                self.brackets[actions].append((len(self.states) - 1, source.line, inside))
            if not actions and (after or len(rest) > 1):
                for quoted, plain in LABEL.findall(" ".join([*rest[1:], after])):
                    self.labels.setdefault(quoted or plain, []).append(len(self.states) - 1)

    def chain(self) -> Chain:
        source, size = self.source, self.size
        states = source.states(self.states, self.state_lines, size)
        order = np.argsort(states, kind="stable")
        for place in order[1:][np.diff(states[order]) == 0][:1]:
            source.fail(f"state {states[place]} is given twice", self.state_lines[place])
        if len(states) < size:
            source.fail(f"the file ends after {len(states):,} of the {size:,} states it announces")
        if "nr_choices" in self.headers and self._count("nr_choices") != size:
            source.fail("a DTMC has as many choices as states", self.headers["nr_choices"][0])
        entries = source.entries(
            size,
            np.repeat(states, np.diff([*self.firsts, len(self.heads)])),
            source.states(self.heads, self.lines, size),
            self._filled(self.probabilities),
            self.lines,
            np.array(self.state_lines)[order],
        )
        labels = {name: states[places] for name, places in self.labels.items()}
        rewards = self._rewards(states)
        name = source.path.name
        return Chain(entries, initial=labels.get("init"), labels=labels, rewards=rewards, name=name)

    def _filled(self, words: list[str]) -> list[str]:
        """Replace the placeholders that Storm defines for numbers that recur."""
        given = self.headers.get("placeholders", (0, []))[1]
        values = dict(zip(given[::2], given[1::2], strict=False))
        return [values.get(word, word) for word in words] if values else words

    def _rewards(self, states: Integers) -> dict[str, NDArray[Any]]:
        names = self.names or [UNNAMED_REWARD] * any(self.brackets)
        totals = np.zeros((self.size, len(names)))
        for places, lines, texts in (zip(*found, strict=True) for found in self.brackets if found):
            for line, text in zip(lines, texts, strict=True):
                if text.count(",") != len(names) - 1:
                    self.source.fail(f"the brackets must hold {len(names)} reward(s)", line)
            words = self._filled([word.strip() for word in ",".join(texts).split(",")])
            numbers, codes, _ = self.source.numbers(words, np.repeat(lines, len(names)).tolist())
            part = np.zeros(totals.shape, dtype=numbers.dtype)
            part[states[list(places)]] = numbers[codes].reshape(-1, len(names))
            if totals.any() and part.any():  # doubles would round the sum
                totals, part = Rationals.of(totals).values, Rationals.of(part).values
            totals = (totals + part if totals.any() else part) if part.any() else totals
        return dict(zip(names, totals.T, strict=True))


def write(listing: Listing, path: Path) -> dict[Path, Iterator[str]]:
    """Return the text of each file to write."""
    return {path: _lines(listing)}


def _lines(listing: Listing) -> Iterator[str]:
    yield (
        f"// {listing.title}\n@type: DTMC\n"
        f"@value_type: {'rational' if listing.exact else 'double'}\n@parameters\n\n"
        f"@reward_models\n{' '.join(listing.rewards)}\n"
        f"@nr_states\n{listing.size}\n@nr_choices\n{listing.size}\n@model\n"
    )
    labels = listing.label_lists([x if x.isidentifier() else f'"{x}"' for x in listing.labels])
    bounds = np.searchsorted(listing.rows, np.arange(listing.size + 1))
    for first, last in pairwise(np.r_[0 : listing.size : BATCH, listing.size].tolist()):
        run = slice(bounds[first], bounds[last])
        moves = zip(listing.columns[run].tolist(), listing.probabilities[run], strict=True)
        lines = [f"\t\t{head} : {probability}\n" for head, probability in moves]
        columns = [values[first:last] for values in listing.rewards.values()]
        brackets = [f" [{', '.join(row)}]" for row in zip(*columns, strict=True)]
        for state, place in enumerate((bounds[first:last] - run.start).tolist(), first):
            earned = brackets[state - first] if columns else ""
            lines[place] = f"state {state}{earned}{labels[state]}\n\taction 0\n{lines[place]}"
        yield "".join(lines)
