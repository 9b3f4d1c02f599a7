"""The archive of Algorithm 2, kept by replaying a run's journal on its bit strings.

An offered pair enters if it dominates every member, and then each member that does not dominate it
is deleted (Hevia Fajardo, Lehre and Lin, FOGA 2023, doi:10.1145/3594805.3607132). Dominance reads
only counts, so the members are kept in groups of equal counts, and each group is asked once.

A member that is alone in its group and equal to the current pair is *held*: its strings are copied
only if it outlives that pair. So following the current pair costs no time per bit.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftlab_base.jit import inlined, kernel
from markov.memory import require_memory
from simulate.engine.walks import ACCEPTED, LAST, Bytes, Integers
from simulate.functions.calls import Handle, real, whole
from simulate.functions.rules import Recipe
from simulate.functions.tiles import GOLDEN_RATIO

# The columns of a group, and the counters of an archive.
GROUP_I, GROUP_J, NAME, SIZE, RELATION = range(5)
GROUPS, STORED, NAMES, HELD, ITERATION, ENTRY = range(6)
NONE = -1
DOMINATES, IS_DOMINATED = 1, 2
FIRST_CAPACITY = 8


@dataclass(frozen=True)
class Reading:
    """One reading of Algorithm 2."""

    offers_rejected: bool
    starts_empty: bool
    dominance: Recipe


class Store(NamedTuple):
    """An archive. A row of `members` is the name of a group, then packed strings."""

    current: Integers
    groups: Integers
    members: Integers
    index: Integers
    """A hash table of the rows of `members`, at most half full."""
    counters: Integers


class Record(NamedTuple):
    """What is noted of one run: its total regret, and that and the size at every `every` steps."""

    total: NDArray[np.float64]
    regrets: NDArray[np.float64]
    sizes: Integers
    every: int
    horizon: int


def new_store(cells: Bytes, i: int, j: int, reading: Reading) -> Store:
    """Return the archive of a run that begins with these cells, which end in unused zeros."""
    current = np.packbits(cells & 1, bitorder="little").view(np.int64)
    groups = np.zeros((FIRST_CAPACITY, RELATION + 1), dtype=np.int64)
    groups[0] = i, j, 0, 1, 0
    counters = np.zeros(ENTRY + 1, dtype=np.int64)
    counters[[GROUPS, NAMES, HELD]] = (0, 1, NONE) if reading.starts_empty else (1, 1, 0)
    members = np.empty((FIRST_CAPACITY, 1 + len(current)), dtype=np.int64)
    return Store(current, groups, members, np.full(2 * FIRST_CAPACITY, NONE), counters)


def follow(
    store: Store, record: Record, journal: Integers, path: Integers, time: int, n: int, shift: int,
    offers_rejected: bool, dominance: Handle, regret: Handle,
) -> Store:  # fmt: skip
    """Replay the iterations along `path`, which begin at `time`. The store grows as it must."""
    store.counters[ITERATION] = store.counters[ENTRY] = 0
    while True:
        _replay(store, record, journal, path, time, n, shift, offers_rejected, dominance, regret)
        if store.counters[ITERATION] == len(path):
            return store
        store = _with_room(store)


def _with_room(store: Store) -> Store:
    """Drop the strings of deleted groups, and leave at least as much room as is in use."""
    current, groups, members, _, counters = store
    live = groups[: counters[GROUPS]]
    stored = members[: counters[STORED]]
    kept = np.flatnonzero(np.isin(stored[:, 0], live[:, NAME]))
    capacity = max(FIRST_CAPACITY, 2 << len(kept).bit_length())
    if capacity > len(members):
        require_memory(3 * len(kept) * members[0].nbytes, "The archive", advice="run fewer steps")
    members = np.empty((capacity, members.shape[1]), dtype=np.int64)
    stored.take(kept, axis=0, out=members[: len(kept)], mode="clip")
    index = np.full(2 * capacity, NONE)
    _enter_all(members, index, len(kept))
    counters[STORED] = len(kept)
    groups = np.resize(groups, (max(FIRST_CAPACITY, 2 * len(live)), groups.shape[1]))
    return Store(current, groups, members, index, counters)


@kernel
def _enter(members: Integers, index: Integers, row: int) -> int:
    """Add a row to the hash table and return 1, or return 0 if an equal row is there."""
    mixed = 0
    for word in range(members.shape[1]):
        mixed += (members[row, word] ^ members[row, word] >> 32) * (GOLDEN_RATIO + 2 * word)
    slot = ((mixed ^ mixed >> 29) * GOLDEN_RATIO >> 32) & (len(index) - 1)
    while index[slot] != NONE:
        word = 0
        while word < members.shape[1] and members[index[slot], word] == members[row, word]:
            word += 1
        if word == members.shape[1]:
            return 0
        slot = (slot + 1) & (len(index) - 1)
    index[slot] = row
    return 1


@kernel
def _enter_all(members: Integers, index: Integers, rows: int) -> None:
    for row in range(rows):
        _enter(members, index, row)


@kernel
def _keep(store: Store, name: int) -> int:
    """Copy the current strings into a group, and return 1, or 0 if they are there already."""
    current, _, members, index, counters = store
    row = counters[STORED]
    members[row, 0] = name
    for word in range(len(current)):
        members[row, 1 + word] = current[word]
    added = _enter(members, index, row)
    counters[STORED] += added
    return added


@inlined
def _flip(current: Integers, journal: Integers, first: int, end: int, n: int) -> None:
    for entry in range(first, end):
        position = journal[np.uint64(entry)] >> 2
        current[np.uint64(position >> 6)] ^= np.int64(position < 2 * n) << (position & 63)


@kernel
def _replay(
    store: Store, record: Record, journal: Integers, path: Integers, time: int, n: int, shift: int,
    offers_rejected: bool, dominance: Handle, regret: Handle,
) -> None:  # fmt: skip
    """Go on from the store's counters to the end of the path, or until the store is full."""
    current, groups, members, _, counters = store
    count, held, step, entry = (
        counters[GROUPS],
        counters[HELD],
        counters[ITERATION],
        counters[ENTRY],
    )
    total, least, size, changed = record.total[0], 0.0, 0, True
    sample = -(-(time + step) // record.every)
    next_sample = min(sample * record.every, record.horizon - 1) - time
    while step < len(path):
        i, j = path[np.uint64(step)] >> shift, path[np.uint64(step)] & ((1 << shift) - 1)
        if changed:
            if count == len(groups) or counters[STORED] + 2 > len(members):
                break
            least, size, changed = np.inf, 0, False
            for group in range(count):
                best = groups[group, GROUP_I]
                least = min(least, real(regret, best, 0, best, 0))
                size += groups[group, SIZE]
        total += least if count else real(regret, i, 0, i, 0)
        if step == next_sample:
            record.regrets[sample], record.sizes[sample] = total, size
            sample += 1
            next_sample = min(sample * record.every, record.horizon - 1) - time
        step += 1

        first, new_i, new_j = entry, i, j
        while True:
            flags = journal[np.uint64(entry)]
            position = flags >> 2
            change = 1 - 2 * (current[np.uint64(position >> 6)] >> (position & 63) & 1)
            new_i += change & -np.int64(position < n)
            new_j += change & -np.int64((n <= position) & (position < 2 * n))
            entry += 1
            if flags & LAST:
                break
        accepted = flags & ACCEPTED
        to_all = DOMINATES | IS_DOMINATED
        for group in range(count):
            row = np.uint64(group)
            relation = whole(dominance, groups[row, GROUP_I], groups[row, GROUP_J], new_i, new_j)
            groups[row, RELATION] = relation
            to_all &= relation
        matters = (to_all != IS_DOMINATED) | (held != NONE)
        if not (accepted | offers_rejected) & matters:
            if entry == first + 1:  # the common case, without a branch on `accepted`
                flipped = accepted & np.int64(position < 2 * n)
                current[np.uint64(position >> 6)] ^= flipped << (position & 63)
            elif accepted:
                _flip(current, journal, first, entry, n)
            continue

        changed, survivors, own, outlives = True, 0, NONE, False
        for group in range(count):
            if groups[group, RELATION] & IS_DOMINATED:
                for column in range(RELATION):
                    groups[survivors, column] = groups[group, column]
                if groups[group, GROUP_I] == new_i and groups[group, GROUP_J] == new_j:
                    own = survivors
                outlives |= groups[group, NAME] == held
                survivors += 1
        count = survivors
        if outlives and (accepted or own != NONE):
            _keep(store, held)
        if not outlives or accepted or own != NONE:
            held = NONE
        _flip(current, journal, first, entry, n)
        if to_all & DOMINATES and own != NONE:
            groups[own, SIZE] += _keep(store, groups[own, NAME])
        elif to_all & DOMINATES:
            name = counters[NAMES]
            groups[count, GROUP_I], groups[count, GROUP_J] = new_i, new_j
            groups[count, NAME], groups[count, SIZE] = name, 1
            counters[NAMES], count = name + 1, count + 1
            if accepted:
                held = name
            else:
                _keep(store, name)
        if not accepted:
            _flip(current, journal, first, entry, n)
    counters[GROUPS], counters[HELD], counters[ITERATION], counters[ENTRY] = (
        count,
        held,
        step,
        entry,
    )
    record.total[0] = total
