"""Storm's direct encoding (DRN) of a discrete-time chain."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markov.chains.chain import Chain
from markov.chains.runs import runs
from markov.chains.vectors import Integers, Rationals
from markov.formats.reading import Reader
from markov.formats.writing import BATCH, Listing

HEADERS = (
    "type", "value_type", "parameters", "placeholders", "reward_models", "nr_states", "nr_choices",
    "model",
)  # fmt: skip
UNNAMED_REWARD = "reward"

Headers = dict[str, tuple[int, list[str]]]
"""The first word of each header's line, and the words that it is given."""


def read(path: Path) -> Chain:
    """Return the chain in a DRN file."""
    reader = Reader(path)
    return _Model(reader, _read_headers(reader)).chain()


def _read_headers(reader: Reader) -> Headers:
    headers: Headers = {}
    name = None
    for first, words in reader.lines():
        if words[0].startswith("@"):
            name = words.pop(0)[1:].lower()
            if name not in HEADERS or name in headers:
                fault = "repeated" if name in headers else "unknown"
                reader.fail(f"the header @{name} is {fault}", first)
        if name is None:
            reader.expected("a header such as '@type: DTMC'", first)
        headers.setdefault(name, (first, []))[1].extend(words)
        if name == "model":
            break
    for name in ("type", "nr_states", "model"):
        if name not in headers:
            reader.fail(f"the header @{name} is missing", headers.get("model", [None])[0])
    first, kind = headers["type"]
    if [word.upper() for word in kind] != ["DTMC"]:
        reader.fail(f"only the type DTMC can be read, not {' '.join(kind[:3])!r}", first)
    first, parameters = headers.get("parameters", (0, []))
    if parameters:
        reader.fail(f"the chain has the open parameter {parameters[0]}; give it a value", first)
    return headers


class _Model:
    """The lines after `@model`, each of which is a state, an action or a move."""

    def __init__(self, reader: Reader, headers: Headers) -> None:
        self.reader, self.headers = reader, headers
        self.size = self._count("nr_states")
        # Storm defines these for numbers that recur.
        given = headers.get("placeholders", (0, []))[1]
        self.placeholders = dict(zip(given[::2], given[1::2], strict=False))
        self.firsts, self.counts = reader.rest()
        self.is_move = reader.initials(self.firsts) - ord("0") < 10
        self.is_state, is_action = np.zeros((2, len(self.firsts)), dtype=bool)
        others = np.flatnonzero(~self.is_move)
        texts, codes = reader.distinct(self.firsts[others])
        for chosen, keyword in ((self.is_state, "state"), (is_action, "action")):
            chosen[others] = np.array([text.lower() == keyword for text in texts], bool).take(codes)
        self.state_lines = np.flatnonzero(self.is_state)
        right = (
            is_action | (self.is_state & (self.counts > 1)) | (self.is_move & (self.counts == 2))
        )
        right[:1] &= self.is_state[:1]
        for first in self.firsts[~right][:1]:
            reader.expected("'state NUMBER', 'action' or 'state : probability'", first)
        for first in self.firsts[1:][is_action[1:] & ~self.is_state[:-1]][:1]:
            reader.fail("a state has a second action, which a DTMC cannot have", first)

    def _count(self, header: str) -> int:
        first, words = self.headers[header]
        count = self.reader.whole_numbers(np.array([first + 1]))[0] if len(words) == 1 else 0
        if count < 1:
            self.reader.fail(f"@{header} must be followed by one whole number above 0", first)
        return int(count)

    def chain(self) -> Chain:
        reader, size, headings = self.reader, self.size, self.firsts[self.state_lines]
        states = reader.states(headings + 1, size)
        order = reader.ordered(states, headings, "state")
        if len(states) < size:
            reader.fail(f"the file ends after {len(states):,} of the {size:,} states it announces")
        if "nr_choices" in self.headers and self._count("nr_choices") != size:
            reader.fail("a DTMC has as many choices as states", self.headers["nr_choices"][0])
        # Each state has at most one action, on the line after its own.
        self.states, ends = states, np.r_[self.state_lines[1:], len(self.firsts)]
        lengths = ends - self.state_lines - 1
        lengths -= (lengths > 0) & ~self.is_move.take(self.state_lines + 1, mode="clip")
        moves = self.firsts.compress(self.is_move)
        places = np.repeat(states, lengths), reader.states(moves, size)
        entries = reader.entries(size, places, moves + 1, headings[order], self.placeholders)
        # The first word of each state's line that is no reward, and so a label.
        self.labels_from = headings + 2
        rewards, labels = self._rewards(), self._labels()
        name = reader.path.name
        return Chain(entries, initial=labels.get("init"), labels=labels, rewards=rewards, name=name)

    def _rewards(self) -> dict[str, NDArray[Any]]:
        reader = self.reader
        opens, closes = (x[x > self.firsts[0]] for x in map(reader.words_after, "[]"))
        names = self.headers.get("reward_models", (0, []))[1] or [UNNAMED_REWARD] * bool(len(opens))
        lines = np.searchsorted(self.firsts, opens) - 1
        closes = np.r_[closes, np.full(len(opens), -1, closes.dtype)][: len(opens)]
        firsts, of_state = self.firsts[lines], self.is_state[lines]
        wrong = (closes - opens != len(names)) | (closes > firsts + self.counts[lines])
        wrong |= self.is_move[lines] | (np.diff(lines, prepend=-1) == 0)
        wrong |= of_state & (opens != firsts + 2)
        for line in lines[wrong][:1]:
            reader.expected(f"{len(names)} reward(s) in brackets", self.firsts[line])
        owners = np.cumsum(self.is_state, dtype=reader.index_type)[lines] - 1
        self.labels_from[owners[of_state]] = closes[of_state]
        rewards = {}
        for column, name in enumerate(names):
            numbers, codes, _ = reader.numbers(opens + column, self.placeholders)
            parts = np.zeros((2, self.size), dtype=numbers.dtype)
            parts[of_state.astype(int), self.states[owners]] = numbers[codes]
            if (parts != 0).all(axis=0).any():  # doubles would round the sum
                parts = Rationals.of(parts).values
            rewards[name] = parts.sum(axis=0)
        return rewards

    def _labels(self) -> dict[str, Integers]:
        ends = self.firsts[self.state_lines] + self.counts[self.state_lines]
        labelled = np.flatnonzero(self.labels_from < ends)
        words, bounds = runs(self.labels_from[labelled], ends[labelled])
        texts, codes = self.reader.distinct(words)
        rows = np.repeat(self.states[labelled], np.diff(bounds))
        members: dict[str, list[Integers]] = {}
        for code in codes[np.sort(np.unique(codes, return_index=True)[1])]:
            members.setdefault(texts[code], []).append(rows[codes == code])
        return {name: np.concatenate(parts) for name, parts in members.items()}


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
