"""PRISM's explicit files: NAME.tra, and beside it any NAME.lab, NAME.srew and NAME.trew."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftlab_base import InputError
from markov.chains.chain import Chain
from markov.chains.vectors import Integers, Rationals, Vector
from markov.formats.drn import UNNAMED_REWARD
from markov.formats.reading import Source
from markov.formats.writing import Listing, Texts

DECLARATION = re.compile(r'(\d+)\s*=\s*"([^"]*)"')
REWARD_NAME = re.compile(r'Reward structure:?\s*"([^"]+)"', re.IGNORECASE)


def read(path: Path) -> Chain:
    """Return the chain in a .tra file, with the labels and rewards in the files beside it."""
    source = Source(path)
    size, count = source.counts("states transitions")
    if not size:
        source.fail("the chain has no state")
    (tails, heads, words), lines = source.triples("from to probability", count, spare=1)
    rows, columns = (source.states(side, lines, size) for side in (tails, heads))
    entries = source.entries(size, rows, columns, words, lines)
    labels = {}
    for file, _ in _beside(path, ".lab"):
        labels = _read_labels(Source(file), size)
    chain = Chain(entries, initial=labels.get("init"), labels=labels, name=path.name)
    for suffix in (".srew", ".trew"):
        seen: dict[str, Path] = {}
        for file, number in _beside(path, suffix):
            rewards = Source(file)
            named = REWARD_NAME.search(" ".join(rewards.comments()))
            name = named[1] if named else UNNAMED_REWARD + number
            if seen.setdefault(name, file) != file:
                raise InputError(f"{seen[name]} and {file} both hold the reward {name}.")
            _add_reward(chain, name, rewards, of_moves=suffix == ".trew")
    return chain


def _beside(path: Path, suffix: str) -> list[tuple[Path, str]]:
    """Return the files that belong to a .tra file. PRISM numbers several rewards from 1."""
    numbered = r"([1-9]\d?)?" if suffix != ".lab" else "()"
    pattern = re.compile(f"{re.escape(path.stem)}{numbered}(?i:{re.escape(suffix)})")
    matches = ((file, pattern.fullmatch(file.name)) for file in sorted(path.parent.iterdir()))
    return [
        (file, match[1] or "")
        for file, match in matches
        if match and not (match[1] and file.with_suffix(path.suffix).exists())  # another chain's
    ]


def _read_labels(source: Source, size: int) -> dict[str, Integers]:
    text = next(source.lines, None)
    if text is None or DECLARATION.sub("", text).strip():
        source.expected('the labels, as in 0="init" 1="goal"', text)
    names = dict(DECLARATION.findall(text))
    members: dict[str, tuple[list[str], list[int]]] = {name: ([], []) for name in names.values()}
    for text in source.lines:
        state, colon, numbers = text.partition(":")
        if not colon or not numbers:
            source.expected("'state: labels'", text)
        for number in numbers.split():
            if number not in names:
                source.expected("a label's number from the first line", number)
            members[names[number]][0].append(state)
            members[names[number]][1].append(source.line)
    return {name: source.states(*found, size) for name, found in members.items()}


def _add_reward(chain: Chain, name: str, source: Source, of_moves: bool) -> None:
    size, count = source.counts("states entries")
    if size != chain.size:
        source.fail(f"these rewards are for {size:,} states, and the chain has {chain.size:,}")
    (*sides, words), lines = source.triples("from to reward" if of_moves else "state reward", count)
    states = [source.states(side, lines, size) for side in sides]
    keys = states[0] * size + states[-1]
    order = np.argsort(keys, kind="stable")
    for place in order[1:][np.diff(keys[order]) == 0][:1]:
        source.fail("this reward is given twice", lines[place])
    numbers, codes, _ = source.numbers(words, lines)
    if not of_moves:
        chain.rewards[name] = np.zeros(size, dtype=numbers.dtype)
        chain.rewards[name][states[0]] = numbers[codes]
        return
    earned = _probabilities(chain, keys, source, lines) * Rationals.of(numbers)[codes]
    total: Any = earned.gathered(states[0], size) + Rationals.of(chain.rewards.get(name, [0]))
    chain.rewards[name] = total.values
    chain.averaged_rewards |= {name}


def _probabilities(chain: Chain, keys: Integers, source: Source, lines: list[int]) -> Vector:
    """Return the entries of the matrix at the places row·size + column."""
    diagonal = np.arange(chain.size, dtype=np.int64)
    known = np.r_[
        diagonal[chain.moves.tails] * chain.size + chain.moves.heads, diagonal * (chain.size + 1)
    ]
    order = np.argsort(known)
    places = order[np.minimum(np.searchsorted(known[order], keys), len(known) - 1)]
    for place in np.flatnonzero(known[places] != keys)[:1]:
        source.fail("the chain has no such transition", lines[place])
    parts: list[Any] = [chain.probabilities(exact=True), chain.stay(exact=True)]
    values: NDArray[Any] = np.concatenate([part.values for part in parts])
    return Rationals(values[places])


def write(listing: Listing, path: Path) -> dict[Path, Iterator[str]]:
    """Return the text of each file to write."""
    files = {path: _transitions(listing), path.with_suffix(".lab"): _labels(listing)}
    for number, (name, values) in enumerate(listing.rewards.items(), 1):
        stem = f"{path.stem}{number if len(listing.rewards) > 1 else ''}"
        if stem != path.stem and path.with_stem(stem).exists():
            raise InputError(f"{stem}.srew would belong to {path.with_stem(stem)}; rename one.")
        files[path.with_name(f"{stem}.srew")] = _rewards(name, values)
    for file, _ in (*_beside(path, ".srew"), *_beside(path, ".trew")):
        if file not in files:
            raise InputError(f"{file} would be read as part of {path}; remove it or rename one.")
    return files


def _transitions(listing: Listing) -> Iterator[str]:
    yield f"{listing.size} {len(listing.rows)}\n"
    yield from listing.triples(base=0)


def _labels(listing: Listing) -> Iterator[str]:
    yield " ".join(f'{number}="{name}"' for number, name in enumerate(listing.labels)) + "\n"
    lists = listing.label_lists([str(number) for number in range(len(listing.labels))])
    yield "".join([f"{state}:{numbers}\n" for state, numbers in enumerate(lists) if numbers])


def _rewards(name: str, values: Texts) -> Iterator[str]:
    lines = [f"{state} {value}\n" for state, value in enumerate(values) if value != "0"]
    yield f'# Reward structure "{name}"\n# State rewards\n{len(values)} {len(lines)}\n'
    yield "".join(lines)
