"""PRISM's explicit files: NAME.tra, and beside it any NAME.lab, NAME.srew and NAME.trew."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftlab_base import InputError
from markov.chains.chain import Chain
from markov.chains.runs import runs
from markov.chains.vectors import Integers, Rationals, Vector
from markov.formats.drn import UNNAMED_REWARD
from markov.formats.reading import Reader
from markov.formats.text import MAX_DIGITS
from markov.formats.writing import Listing, Texts

REWARD_NAME = re.compile(r'Reward structure:?\s*"([^"]+)"', re.IGNORECASE)


def read(path: Path) -> Chain:
    """Return the chain in a .tra file, with the labels and rewards in the files beside it."""
    reader = Reader(path)
    size, count = reader.sizes("states transitions")
    tails, heads, words = reader.table("from to probability", count, named=True)
    entries = reader.entries(size, (reader.states(tails, size), reader.states(heads, size)), words)
    labels = {}
    for file, _ in _beside(path, ".lab"):
        labels = _read_labels(Reader(file), size)
    chain = Chain(entries, initial=labels.get("init"), labels=labels, name=path.name)
    for suffix in (".srew", ".trew"):
        seen: dict[str, Path] = {}
        for file, number in _beside(path, suffix):
            rewards = Reader(file)
            named = REWARD_NAME.search(" ".join(rewards.preamble()))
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


def _read_labels(reader: Reader, size: int) -> dict[str, Integers]:
    first, words = next(reader.lines(), (None, []))
    words = [word for word in words if word != "="]
    keys, names = [word.removesuffix("=") for word in words[::2]], words[1::2]
    if not keys or len(keys) != len(names) or not all(map(str.isdecimal, keys)):
        reader.expected('the labels, as in 0="init" 1="goal"', first)
    if len(set(keys)) < len(keys) or len(set(names)) < len(names):
        reader.fail("a label is declared twice", first)
    firsts, counts = reader.rest()
    for line in firsts[counts < 2][:1]:
        reader.expected("'state: labels'", line)
    given = runs(firsts + 1, firsts + counts)[0]
    states, numbers = (
        np.repeat(reader.states(firsts, size), counts - 1),
        reader.whole_numbers(given),
    )
    declared = [int(key[:MAX_DIGITS]) for key in keys]
    for word in given[~np.isin(numbers, declared)][:1]:
        reader.expected("a label's number from the first line", word)
    return {name: states[numbers == key] for key, name in zip(declared, names, strict=True)}


def _add_reward(chain: Chain, name: str, reader: Reader, of_moves: bool) -> None:
    size, count = reader.sizes("states entries")
    if size != chain.size:
        reader.fail(f"these rewards are for {size:,} states, and the chain has {chain.size:,}", 0)
    *sides, words = reader.table("from to reward" if of_moves else "state reward", count)
    states = [reader.states(side, size) for side in sides]
    keys = states[0] * size + states[-1]
    reader.ordered(keys, words, "reward")
    numbers, codes, _ = reader.numbers(words)
    if not of_moves:
        chain.rewards[name] = np.zeros(size, dtype=numbers.dtype)
        chain.rewards[name][states[0]] = numbers[codes]
        return
    earned = _probabilities(chain, keys, reader, words) * Rationals.of(numbers)[codes]
    total: Any = earned.gathered(states[0], size) + Rationals.of(chain.rewards.get(name, [0]))
    chain.rewards[name] = total.values
    chain.averaged_rewards |= {name}


def _probabilities(chain: Chain, keys: Integers, reader: Reader, words: Integers) -> Vector:
    """Return the entries of the matrix at the places row·size + column."""
    diagonal = np.arange(chain.size, dtype=np.int64)
    known = np.r_[
        diagonal[chain.moves.tails] * chain.size + chain.moves.heads, diagonal * (chain.size + 1)
    ]
    order = np.argsort(known)
    places = order[np.minimum(np.searchsorted(known[order], keys), len(known) - 1)]
    for place in np.flatnonzero(known[places] != keys)[:1]:
        reader.fail("the chain has no such transition", words[place])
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
