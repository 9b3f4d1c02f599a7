"""Matrix Market files, which hold a transition matrix and nothing else."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from driftlab_base import InputError
from markov.chains.chain import Chain
from markov.chains.vectors import Integers
from markov.formats.reading import Reader
from markov.formats.writing import Listing

BANNER = "%%MatrixMarket matrix coordinate real general"
CHOICES = (
    ("matrix",),
    ("coordinate", "array"),
    ("real", "double", "integer"),
    ("general", "symmetric"),
)


def read(path: Path) -> Chain:
    """Return the chain whose transition matrix the file holds. Its row 1 is state 0."""
    reader = Reader(path)
    banners = (text.lower().replace("%", " ").split() for text in reader.preamble())
    banner = next((words[1:] for words in banners if words[:1] == ["matrixmarket"]), [])
    top = 0 if len(reader.firsts) else None
    if len(banner) != len(CHOICES):
        reader.expected(f"'{BANNER}' at the top", top)
    for word, choices in zip(banner, CHOICES, strict=True):
        if word not in choices:
            reader.fail(f"a chain's matrix must be {' or '.join(choices)}, not {word}", top)
    is_dense, is_symmetric = banner[1] == "array", banner[3] == "symmetric"
    size, width, *count = reader.sizes("rows columns" if is_dense else "rows columns entries")
    if size != width:
        reader.fail(f"a transition matrix must be square, not {size} × {width}", top)
    rows: Integers
    if is_dense:
        (words,) = reader.table("entry", size * (size + 1) // 2 if is_symmetric else size**2)
        places = np.triu_indices(size) if is_symmetric else np.divmod(np.arange(size**2), size)
        columns, rows = places
    else:
        tails, heads, words = reader.table("row column entry", count[0])
        rows, columns = (reader.states(side, size, base=1) for side in (tails, heads))
    if is_symmetric:
        off = rows != columns
        rows, columns = np.r_[rows, columns[off]], np.r_[columns, rows[off]]
        words = np.r_[words, words[off]]
    return Chain(reader.entries(size, (rows, columns), words), name=path.name)


def write(listing: Listing, path: Path) -> dict[Path, Iterator[str]]:
    """Return the text of each file to write."""
    if listing.exact:
        raise InputError("Matrix Market has no fractions; write a .drn or a .tra file instead.")
    return {path: _lines(listing)}


def _lines(listing: Listing) -> Iterator[str]:
    yield f"{BANNER}\n% {listing.title}\n{listing.size} {listing.size} {len(listing.rows)}\n"
    yield from listing.triples(base=1)
