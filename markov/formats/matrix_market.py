"""Matrix Market files, which hold a transition matrix and nothing else."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from driftlab_base import InputError
from markov.chains.chain import Chain
from markov.formats.reading import Source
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
    source = Source(path)
    banners = (text.lower().split() for text in source.comments())
    banner = next((words[1:] for words in banners if words[0].strip("%") == "matrixmarket"), [])
    if len(banner) != len(CHOICES):
        source.expected(f"'{BANNER}' at the top", next(source.lines, None))
    for word, choices in zip(banner, CHOICES, strict=True):
        if word not in choices:
            source.fail(f"a chain's matrix must be {' or '.join(choices)}, not {word}")
    is_dense, is_symmetric = banner[1] == "array", banner[3] == "symmetric"
    size, width, *count = source.counts("rows columns" if is_dense else "rows columns entries")
    if size != width or not size:
        source.fail(f"a transition matrix must be square and not empty, unlike {size} × {width}")
    if is_dense:
        (words,), lines = source.triples(
            "entry", size * (size + 1) // 2 if is_symmetric else size**2
        )
        places = np.triu_indices(size) if is_symmetric else np.divmod(np.arange(size**2), size)
        columns, rows = places
    else:
        (tails, heads, words), lines = source.triples("row column entry", count[0])
        rows, columns = (source.states(side, lines, size, base=1) for side in (tails, heads))
    if is_symmetric:
        mirrored = np.flatnonzero(rows != columns).tolist()
        rows, columns = np.r_[rows, columns[mirrored]], np.r_[columns, rows[mirrored]]
        words, lines = words + [words[k] for k in mirrored], lines + [lines[k] for k in mirrored]
    return Chain(source.entries(size, rows, columns, words, lines), name=path.name)


def write(listing: Listing, path: Path) -> dict[Path, Iterator[str]]:
    """Return the text of each file to write."""
    if listing.exact:
        raise InputError("Matrix Market has no fractions; write a .drn or a .tra file instead.")
    return {path: _lines(listing)}


def _lines(listing: Listing) -> Iterator[str]:
    yield f"{BANNER}\n% {listing.title}\n{listing.size} {listing.size} {len(listing.rows)}\n"
    yield from listing.triples(base=1)
