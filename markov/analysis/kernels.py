"""The hot loops of time stepping."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from driftlab_base.jit import kernel
from markov.chains.vectors import Floats

Indices = NDArray[np.uint32]

# A move this likely is counted on to happen before the window is next drawn.
LIKELY = 1 / 64


class Product(NamedTuple):
    """A matrix laid out for repeated products: ELLPACK for two entries a row, and CSR beyond.

    Chains with one-bit mutation have about two entries a row besides the diagonal, and then the
    loop over rows has no branch. Unsigned indices spare Numba its test for negative ones.
    """

    diagonal: Floats
    first_column: Indices
    first_value: Floats
    second_column: Indices
    second_value: Floats
    long_rows: Indices
    row_starts: Indices
    columns: Indices
    values: Floats


def lay_out(off_diagonal: csr_array, diagonal: Floats) -> Product:
    """Return the matrix in the layout that `multiply` takes."""
    starts, lengths = off_diagonal.indptr, np.diff(off_diagonal.indptr)
    columns = np.append(off_diagonal.indices, 0).astype(np.uint32)
    values = np.append(off_diagonal.data, 0.0)
    first, second = (np.where(lengths > k, starts[:-1] + k, -1) for k in range(2))
    long_rows = np.flatnonzero(lengths > 2).astype(np.uint32)
    ellpack = columns[first], values[first], columns[second], values[second]
    return Product(diagonal, *ellpack, long_rows, starts.astype(np.uint32), columns, values)


@kernel
def multiply(
    matrix: Product, x: Floats, y: Floats, ends: Indices, sums: Floats, last: Floats, limit: float
) -> int:
    """Multiply once for each row of `sums`, from x into y and back, and return how often.

    `sums` gets the sum of each stretch of the vector before the product, where `ends` says where
    the stretches end. `last` gets the last two entries after it. It stops early once the very last
    exceeds `limit`.
    """
    diagonal, column_1, value_1, column_2, value_2, long_rows, starts, columns, values = matrix
    for step in range(len(sums)):
        begin = np.uint64(0)
        for stretch in range(len(ends)):
            end, total = np.uint64(ends[stretch]), 0.0
            for row in range(begin, end):
                own = x[row]
                total += own
                y[row] = (
                    diagonal[row] * own
                    + value_1[row] * x[column_1[row]]
                    + value_2[row] * x[column_2[row]]
                )
            sums[step, stretch], begin = total, end
        for index in range(len(long_rows)):
            long_row, total = long_rows[index], 0.0
            for entry in range(np.uint64(starts[long_row] + 2), np.uint64(starts[long_row + 1])):
                total += values[entry] * x[columns[entry]]
            y[long_row] += total
        last[step, 0], last[step, 1] = y[len(y) - 2], y[-1]
        if y[-1] > limit:
            return step + 1
        x, y = y, x
    return len(sums)


@kernel
def spread(
    starts: NDArray[np.int64],
    targets: NDArray[np.int32],
    rates: Floats,
    reach: Floats,
    queue: NDArray[np.int32],
    size: int,
    depth: int,
    least: float,
) -> int:
    """Add to `queue[:size]` the states that mass may soon get to, and return its new size.

    `reach` holds the mass of the queued states, infinity for states to leave out, and 0 elsewhere.
    The search goes `depth` moves deep, and takes no move that would carry less than `least`.
    """
    done = 0
    for _ in range(depth):
        layer_end = size
        for position in range(done, layer_end):
            state = queue[position]
            for entry in range(starts[state], starts[state + 1]):
                carried = reach[state] * min(1.0, rates[entry] / LIKELY)
                target = targets[entry]
                if carried >= least and carried > reach[target]:
                    if reach[target] == 0:
                        queue[size] = target
                        size += 1
                    reach[target] = carried
        done = layer_end
    return size
